import numpy as np
import pytest

from tests.fitting import trial_of
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Method
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.trials.fit import Fit, FitJournal, Notes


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


def test_a_curve_skips_values_that_could_not_be_stored():
    journal = FitJournal(0, None, lambda epoch: None)
    for number, loss in enumerate([np.float32(2), np.nan, 1.0], start=1):
        journal.epoch(number, 3, {"loss": loss}, {})
    assert Notes.from_arrays(journal.notes().as_arrays()).curves == {"loss": {1: 2, 3: 1}}
