import numpy as np
import pytest

from writerid_bench.evaluation.ranking import rank


def test_ties_count_against_the_model():
    scores = np.array([[3.0, 2, 1], [1, 2, 3], [2, 2, 1], [0, 0, 0]])
    ranking = rank(scores, np.array([0, 1, 0, 0]))
    assert ranking.ranks.tolist() == [1, 2, 2, 3]
    assert ranking.predicted.tolist() == [0, 2, 1, 1]


def test_a_score_that_is_not_a_number_is_never_ranked():
    with pytest.raises(FloatingPointError):
        rank(np.array([[np.nan, 1.0]]), np.array([0]))
