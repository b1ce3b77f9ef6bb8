import numpy as np
import pytest

from writerid_bench.inference.calibration import Calibration

WRITERS = 20


def contest(samples, skill, seed):
    """Log odds, the likeness of each writer's nearest sample, and the true writers."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(WRITERS, size=samples)
    evidence = rng.normal(size=(samples, WRITERS)) + skill * np.eye(WRITERS)[truth]
    return skill * evidence, np.tanh((evidence + rng.normal(0, 0.3, evidence.shape)) / 10), truth


def votes(scores):
    return scores.argsort(axis=1).argsort(axis=1).astype(float)


def chances(fitted_on, tested_on, kind=np.asarray):
    (scores, similarity, truth), (new, new_likeness, new_truth) = fitted_on, tested_on
    calibration = Calibration.fit(kind(scores), similarity, truth)
    shares = np.exp(calibration.log_probabilities(kind(new), new_likeness))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    in_order = np.take_along_axis(shares, kind(new).argsort(axis=1), axis=1)
    assert (np.diff(in_order) >= 0).all()
    return shares.max(axis=1), shares.argmax(axis=1) == new_truth


@pytest.mark.parametrize("kind", [np.asarray, votes, lambda s: 1e4 * s, lambda s: s / 1e4 - 7])
def test_sure_and_unsure_answers_are_each_right_as_often_as_they_claim(kind):
    claimed, right = chances(contest(2000, 2.5, 0), contest(4000, 2.5, 1), kind)
    unsure, sure = np.array_split(claimed.argsort(), 2)
    for half in (unsure, sure):
        assert claimed[half].mean() == pytest.approx(right[half].mean(), abs=0.05)
    assert right[sure].mean() > right[unsure].mean() + 0.25


@pytest.mark.parametrize("kind", [np.asarray, votes])
@pytest.mark.parametrize("samples", [10, 200])
def test_a_faultless_validation_earns_only_the_confidence_that_its_size_allows(kind, samples):
    claimed, _ = chances(contest(samples, 12, 0), contest(200, 12, 1), kind)
    assert 0.3 / samples < 1 - claimed.mean() < 3 / samples


@pytest.mark.parametrize("kind", [np.asarray, np.zeros_like])
def test_scores_that_say_nothing_give_even_odds(kind):
    claimed, _ = chances(contest(1000, 1e-6, 0), contest(100, 1e-6, 1), kind)
    assert claimed.max() < 1.6 / WRITERS
