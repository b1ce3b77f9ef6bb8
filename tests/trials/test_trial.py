import numpy as np
import pytest

from tests.fitting import trial_of
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Method
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.trials import runner
from writerid_bench.trials.fit import OUTDATED, Fit, FitJournal, Notes


@pytest.mark.parametrize("refit", [False, True])
def test_validation_comes_from_a_fit_that_has_not_seen_it(dataset, refit):
    calls = []

    class Spy(Method):
        def fit(self, fitting):
            calls.append(("fit", len(fitting.train.batch), fitting.validation is not None))
            return {"trained on": np.array([len(fitting.train.batch)])}

        def score(self, model, batch):
            calls.append(("score", int(model["trained on"][0])))
            return np.zeros((len(batch), 8))

    trial = trial_of(Spy(refit=refit), dataset)
    trial.test(trial.fit(), NO_WARP)
    after = [("fit", 192, False), ("score", 192)] if refit else [("score", 128)]
    assert calls == [("fit", 128, True), ("score", 128), *after]


def test_a_stored_fit_scores_a_new_warp_as_a_fresh_one_does(dataset, workspace):
    warp = Warp(alpha=90, sigma=5)
    trial = trial_of(StyleSvm(), dataset, warps=[warp])
    workspace.fits.put("key", (fit := trial.fit()).as_arrays())
    stored = Fit.from_arrays(workspace.fits.get("key"))
    assert np.array_equal(
        trial.test(stored, warp).ranking.ranks, trial.test(fit, warp).ranking.ranks
    )
    assert not np.array_equal(
        trial.test(fit, warp).ranking.ranks, trial.test(fit, NO_WARP).ranking.ranks
    )
    assert stored.notes == fit.notes


@pytest.mark.parametrize(
    ("refit", "padding", "kept"),
    [(False, 0, []), (True, 0, ["model/best", "model/padding"]), (True, 10_000, ["outputs"])],
)
def test_a_large_validation_part_is_ranked_again_from_the_least_that_can_be_stored(
    dataset, monkeypatch, refit, padding, kept
):
    class Favourite(Method):
        def fit(self, fitting):
            return {"best": np.array(0 if fitting.validation else 1), "padding": np.zeros(padding)}

        def score(self, model, batch):
            return np.eye(8)[np.full(len(batch), model["best"])]

    monkeypatch.setattr(runner, "SMALL_VALIDATION", 10)
    trial = trial_of(Favourite(refit=refit), dataset)
    fit = trial.fit()
    assert list(fit.first_fit) == kept
    stored = fit.as_arrays() | {"validation/ranks": np.array([-1])}
    assert trial.load_fit(stored).validation.ranks.tolist() == [-1]
    again = trial.load_fit(stored | {OUTDATED: np.empty(0)})
    assert np.array_equal(again.validation.ranks, fit.validation.ranks)


def test_a_curve_skips_values_that_could_not_be_stored():
    journal = FitJournal(0, None, lambda epoch: None)
    for number, loss in enumerate([np.float32(2), np.nan, 1.0], start=1):
        journal.epoch(number, 3, {"loss": loss}, {})
    assert Notes.from_arrays(journal.notes().as_arrays()).curves == {"loss": {1: 2, 3: 1}}
