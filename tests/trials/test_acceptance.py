import math
from statistics import pstdev

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from writerid_bench.trials.acceptance import acceptance_scores, acceptance_threshold, writer_centres


@pytest.mark.parametrize("writers", [2, 5, 30])
def test_the_acceptance_score_is_that_of_a_plain_loop(writers):
    rng = np.random.default_rng(0)
    known, labels = rng.normal(size=(3 * writers, 8)), np.tile(np.arange(writers), 3)
    queries, scores = rng.normal(size=(6, 8)), rng.normal(size=(6, writers))

    def unit(vector):
        return vector / np.linalg.norm(vector)

    centres = [unit(sum(map(unit, known[labels == writer]))) for writer in range(writers)]
    found = acceptance_scores(scores, queries, writer_centres(known, labels))
    for query, row, value in zip(queries, scores, found, strict=True):
        ridge = Ridge(alpha=0.2, fit_intercept=False).fit(np.transpose(centres), unit(query))
        weights, root = list(ridge.coef_), math.sqrt(writers - 1)
        lead = weights.pop(row.argmax()) - max(weights) - min(6, 1.5 * root) * pstdev(weights)
        closeness = -math.log(1 - unit(query) @ centres[row.argmax()])
        assert value == pytest.approx(closeness + root * lead, abs=1e-4)


def test_a_known_writer_stands_out_among_many_of_a_few_schools():
    """Writers of one school are all alike, so closeness to one of them says little."""
    rng = np.random.default_rng(0)
    hands = rng.normal(size=(4, 400))[np.arange(200) % 4] * rng.uniform(0, 3, (200, 1))
    hands += rng.normal(size=hands.shape)
    centres, samples = (
        writer_centres(hands[:100], np.arange(100)),
        hands + rng.normal(size=(200, 400)),
    )
    known, strangers = np.split(acceptance_scores(samples @ centres.T, samples, centres), 2)
    assert np.mean(known > acceptance_threshold(strangers, 0.05)) > 0.9


@pytest.mark.parametrize(("rate", "fewest"), [(0.01, 99), (0.05, 19)])
def test_a_threshold_needs_enough_strangers_and_keeps_its_rate_on_new_ones(rate, fewest):
    rng = np.random.default_rng(0)
    assert acceptance_threshold(rng.random(fewest - 1), rate) is None
    for count in (fewest, 3 * fewest // 2, 10 * fewest):
        accepted = [1 - acceptance_threshold(rng.random(count), rate) for _ in range(2000)]
        assert rate / 2 < np.mean(accepted) < 1.08 * rate
