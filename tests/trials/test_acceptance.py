import math
from statistics import pstdev

import numpy as np
import pytest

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
        closeness = [-math.log(1 - unit(query) @ centre) for centre in centres]
        named = closeness.pop(row.argmax())
        expected = named - min(4, math.sqrt(writers - 1)) * pstdev(closeness)
        assert value == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("rate", "fewest"), [(0.01, 99), (0.05, 19)])
def test_a_threshold_needs_enough_strangers_and_keeps_its_rate_on_new_ones(rate, fewest):
    rng = np.random.default_rng(0)
    assert acceptance_threshold(rng.random(fewest - 1), rate) is None
    for count in (fewest, 3 * fewest // 2, 10 * fewest):
        accepted = [1 - acceptance_threshold(rng.random(count), rate) for _ in range(2000)]
        assert rate / 2 < np.mean(accepted) < 1.08 * rate
