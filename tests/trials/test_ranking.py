import numpy as np
import pytest

from writerid_bench.trials.ranking import identify, rank


def test_ties_count_against_the_model():
    scores = np.array([[3.0, 2, 1], [1, 2, 3], [2, 2, 1], [0, 0, 0]])
    ranking = rank(scores, np.array([0, 1, 0, 0]), np.arange(3))
    assert ranking.ranks.tolist() == [1, 2, 2, 3]
    assert ranking.predicted.tolist() == [0, 2, 1, 1]


def test_a_score_that_is_not_a_number_is_never_ranked():
    with pytest.raises(FloatingPointError):
        rank(np.array([[np.nan, 1.0]]), np.array([0]), np.arange(2))


def test_columns_are_mapped_by_writer_and_not_by_position():
    ranking = rank(np.array([[1.0, 2], [1, 2]]), np.array([7, 3]), np.array([3, 7]))
    assert (ranking.ranks.tolist(), ranking.predicted.tolist()) == ([1, 2], [7, 7])


def test_a_page_goes_to_the_writer_whom_its_samples_favour_whatever_their_scale():
    scores = np.array([[2.0, 1, 0], [2, 1, 0], [0, 900, 800], [0, 2, 1]])
    scored = identify(scores, np.array([1, 1, 1, 0]), np.array([5, 5, 5, 9]), np.arange(3))
    assert scored.ranking.ranks.tolist() == [2, 2, 1, 3]
    assert scored.page_ranks.tolist() == [2, 2, 2, 3]
