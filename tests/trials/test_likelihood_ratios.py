import math

import numpy as np
import pytest

from writerid_bench.trials.likelihood_ratios import LikelihoodRatios, cllr


def test_cllr_is_its_definition_and_one_for_saying_nothing():
    same, different = np.array([4.0, 0.5]), np.array([0.1, 2.0, 1.0])
    expected = (np.log2(1 + 1 / same).mean() + np.log2(1 + different).mean()) / 2
    assert cllr(np.log(same), np.log(different)) == pytest.approx(expected)
    assert cllr(np.zeros(3), np.zeros(5)) == pytest.approx(1)


def test_the_line_is_the_true_ratio_of_two_normals_whatever_their_counts():
    rng = np.random.default_rng(0)
    same, different = rng.normal(0.3, 0.1, 5_000), rng.normal(0.1, 0.1, 50_000)
    fitted = LikelihoodRatios.fit(same, different, (5_000, 50_000))
    assert (fitted.slope, fitted.offset) == pytest.approx((20, -4), rel=0.05)


def test_a_few_pairs_support_only_modest_ratios():
    fitted = LikelihoodRatios.fit(np.array([0.5, 0.6]), np.array([0.0, 0.1, 0.2]), (2, 3))
    assert fitted.log_ratios(np.array([-1.0, 1.0])) == pytest.approx([-math.log(3), math.log(4)])


def test_cosines_that_point_the_wrong_way_say_nothing():
    fitted = LikelihoodRatios.fit(np.array([0.0, 0.1]), np.array([0.5, 0.6]), (2, 2))
    assert fitted.log_ratios(np.array([-1.0, 1.0])) == pytest.approx([0, 0], abs=1e-4)
