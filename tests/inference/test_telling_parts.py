"""An export turns strangers down by the parts of the embedding that do so best."""

from dataclasses import replace

import numpy as np
import pytest

from tests.fitting import TINY_ENCODER, trial_of
from tests.inference.exporting import new_page
from writerid_bench.arrays import l2_normalise
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.inference.cross_validation import Outcomes
from writerid_bench.inference.export import train_on
from writerid_bench.inference.rejection import Part, Rejection
from writerid_bench.inference.telling_parts import acceptance_by, best_choice, choices_of
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.fusion import Fusion
from writerid_bench.methods.texture import Texture
from writerid_bench.progress import Progress
from writerid_bench.trials.acceptance import acceptance_scores, writer_centres


def outcomes_and_choices(rng, writers, separations):
    """The whole's known writers score 2 deviations above strangers, and each part's as given."""
    ids = np.arange(writers).repeat(8)
    strangers, ones = np.arange(len(ids)) % 2 == 0, np.ones(len(ids))
    shared = rng.normal(size=writers)[ids] / 2 + rng.normal(size=len(ids)) / 2
    whole, *parts = (
        shared + rng.normal(size=len(ids)) / 2**0.5 + each * ~strangers
        for each in (2, *separations)
    )
    kinds, scores = np.full(len(ids), "as scanned"), np.eye(writers)[ids]
    outcomes = Outcomes(ids, ids, ids, kinds, ones > 0, ones, strangers, scores, scores, whole)
    return outcomes, {(str(number),): each for number, each in enumerate(parts)}


@pytest.mark.parametrize(
    ("writers", "separations", "best"),
    [(100, (1, 4, 2), ("1",)), (100, (1, 1.5), ()), (19, (1, 4), ()), (100, (), ())],
)
def test_parts_are_chosen_only_if_they_name_more_and_strangers_are_many(writers, separations, best):
    assert (
        best_choice(*outcomes_and_choices(np.random.default_rng(0), writers, separations)) == best
    )


@pytest.mark.parametrize("writers", [20, 200])
def test_the_rate_holds_on_new_strangers_after_a_choice_among_equals(writers):
    rng, accepted = np.random.default_rng(0), []
    new, _ = outcomes_and_choices(rng, 1000, [])
    for _ in range(30):
        seen, choices = outcomes_and_choices(rng, writers, [2] * 14)
        chosen = choices.get(best_choice(seen, choices), seen.acceptance)
        rejection = Rejection.fit(replace(seen, acceptance=chosen), 1, other_pages=True)
        accepted.append(rejection.accepts(new.acceptance, new.amounts, 0.05)[new.strangers].mean())
    assert np.mean(accepted) <= 0.055, np.mean(accepted)


def test_some_parts_score_as_an_embedding_of_them_alone_would():
    rng, widths, labels = np.random.default_rng(0), {"a": 3, "b": 5, "c": 4}, np.arange(12) % 4
    parts = [l2_normalise(rng.normal(size=(18, width))) for width in widths.values()]
    scores = rng.normal(size=(6, 4))
    whole, some = (
        (each[12:], writer_centres(each[:12], labels))
        for each in (np.hstack(parts), np.hstack(parts[::2]))
    )
    found = acceptance_by((Part("a", 0, 3), Part("c", 8, 12)), scores, *whole)
    assert found == pytest.approx(acceptance_scores(scores, *some), abs=1e-4)
    assert len(choices := choices_of(widths, 12)) == 6
    assert (("a", 0, 3), ("c", 8, 12)) in choices
    assert not choices_of(widths, 11)


@pytest.mark.parametrize(
    "method",
    [
        Fusion(backbone="test_resnet", copies=0),
        DiffusionEncoder(**TINY_ENCODER | {"frozen": ["texture"]}),
    ],
)
def test_the_parts_widths_add_up_to_the_embedding_s(method, dataset):
    trial = trial_of(method, dataset)
    model = trial.fit_once(0)[0]
    widths = method.embedding_parts(model)
    assert len(widths) > 1
    assert sum(widths.values()) == method.embed(model, trial.parts.batch(np.arange(2))).shape[1]


class BesideNoise(Texture):
    """Its embedding has a second part, which is louder than the first and says nothing."""

    def embed(self, model, batch):
        own = super().embed(model, batch)
        return np.hstack([own, 3 * l2_normalise(np.sin(1e5 * own[:, :8]))])

    def embedding_parts(self, model):
        return {"texture": len(model["mean"]), "noise": 8}


def test_an_exported_model_leaves_out_a_part_that_says_nothing(tmp_path):
    dataset = load_dataset(Synthetic(writers=20, pages=2, words=4), tmp_path)
    (images, _), rows = new_page(30, 2), np.arange(len(dataset.samples))
    noisy, plain = (
        train_on(kind(copies=0), dataset, rows, Progress()) for kind in (BesideNoise, Texture)
    )
    assert [part.name for part in noisy.card.rejection.parts] == ["texture"]
    assert not plain.card.rejection.parts
    assert (
        Rejection.model_validate_json(noisy.card.rejection.model_dump_json())
        == noisy.card.rejection
    )
    ours, theirs = ([answer.writer for answer in each.identify(images)] for each in (noisy, plain))
    assert ours == theirs
    assert None in ours
    assert any(ours)


class BesideScores(Texture):
    """Its embedding starts with a part that has a column for each training writer."""

    def embed(self, model, batch):
        return np.hstack([self.score(model, batch), super().embed(model, batch)])

    def embedding_parts(self, model):
        return {"scores": len(model["starts"]), "texture": len(model["mean"])}


def test_parts_whose_columns_differ_between_fits_are_not_chosen(tmp_path):
    dataset = load_dataset(Synthetic(writers=21, pages=2, words=2), tmp_path)
    model = train_on(BesideScores(copies=0), dataset, np.arange(len(dataset.samples)), Progress())
    assert model.card.rejection.parts == ()
