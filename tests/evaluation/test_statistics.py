from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.error_rates import Population, coverage, false_verdicts, paired_coverage
from tests.evaluation.slow_statistics import interval
from tests.fitting import fill
from tests.reports.made_up import MadeUp, samples_of
from writerid_bench.evaluation.selection import Scoreboard, standard_results
from writerid_bench.evaluation.statistics import (
    Tally,
    WriterIndex,
    against_leader,
    estimate,
    paired_difference,
)
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP

REALISTIC = Population(correlation=0.1, inequality=0.5)


def tally(hits, size=20, seeds=1):
    return Tally(np.array(hits), np.full(len(hits), size), seeds)


@pytest.mark.parametrize("accuracy", [0.6, 0.75, 0.9])
def test_the_interval_covers_as_often_as_it_says(accuracy):
    assert 0.93 <= coverage(REALISTIC, accuracy, 3000) <= 0.97


@pytest.mark.parametrize("inequality", [0, 1])
def test_the_interval_allows_for_hard_writers_who_were_not_tested(inequality):
    assert coverage(Population(0.2, inequality), 0.99, 1000) >= 0.93


@pytest.mark.parametrize("seeds", [2, 5])
def test_the_luck_of_seeds_is_covered_and_is_no_verdict(seeds):
    lucky = replace(REALISTIC, seeds=seeds, seed_sd=0.08)
    assert coverage(lucky, 0.75, 1000) >= 0.93
    assert false_verdicts(lucky, 2, 500) <= 0.06
    assert false_verdicts(replace(lucky, seeds_counted=False), 2, 100) > 0.3


def tally_of(workspace, record, entry=0):
    folds = Scoreboard(record, workspace).of_entry(record.entries[entry], 0).folds
    return WriterIndex(folds).tally(folds)


@pytest.mark.parametrize(("accuracy", "seeds"), [(0.98, [0]), (0.1, [0]), (0.8, [4, 1, 2])])
def test_the_interval_equals_one_recomputed_from_the_samples(workspace, accuracy, seeds):
    record = MadeUp(workspace).sweep("s", {"a": accuracy}, seeds=seeds)
    found, rows = estimate(tally_of(workspace, record)), samples_of(workspace, record.trials())
    assert [found.low, found.mean, found.high] == pytest.approx(interval(rows, 1))


def test_pooled_conditions_are_not_taken_for_seeds(workspace):
    record = MadeUp(workspace).sweep("s", {"a": 0.8}, [NO_WARP, *STANDARD_CONDITIONS])
    folds = standard_results(Scoreboard(record, workspace).under_each_warp(record.entries[0])).folds
    found = WriterIndex(folds).tally(folds)
    assert found.by_seed == pytest.approx([found.accuracy])
    assert found.seeds_unmeasured


def test_one_seed_is_enough_only_where_the_seed_changes_nothing(workspace):
    methods = [{"method": "texture", "normalise": False}] + [
        {"method": "style_svm", "name": styles, "styles": styles, "with_features": False}
        for styles in ("none", "hierarchical", "kmeans")
    ]
    record = fill(workspace, methods=methods, seeds=[0, 1], protocol={"folds": 2})
    tallies = [tally_of(workspace, record, entry) for entry in range(4)]
    assert [each.random for each in tallies] == [False, False, False, True]
    assert [each.seed_sd for each in tallies[:3]] == [0, 0, 0]
    assert not any(each.seeds_unmeasured for each in tallies)


def test_the_paired_interval_covers_as_often_as_it_says():
    assert 0.93 <= paired_coverage(REALISTIC, 3000) <= 0.97


def test_equal_entries_are_rarely_told_from_whichever_leads():
    assert false_verdicts(REALISTIC, 10, 500) <= 0.06


@pytest.mark.parametrize("samples", [1, 50])
def test_the_interval_rests_on_the_writers_however_many_samples_each_has(samples):
    found = estimate(tally([0, samples] * 50, samples))
    assert (found.low, found.mean, found.high) == pytest.approx((0.402, 0.5, 0.598), abs=0.001)


def test_more_seeds_are_not_more_samples():
    assert estimate(tally([30, 45, 57, 12], seeds=3)) == estimate(tally([10, 15, 19, 4]))


def test_no_interval_is_a_point_and_a_perfect_score_loses_nothing():
    perfect, nearly = estimate(tally([20] * 30)), estimate(tally([19] + [20] * 29))
    assert nearly.low <= perfect.low < perfect.high == 1
    assert estimate(tally([0] * 30)).high == pytest.approx(1 - perfect.low)
    alike = estimate(tally([14] * 30))
    assert alike.low < 0.68 < 0.72 < alike.high


def test_with_equal_counts_the_paired_test_is_student_s():
    these, those = [18, 12, 20, 9, 15, 17], [11, 13, 12, 2, 15, 9]
    expected = stats.ttest_rel(np.array(these) / 20, np.array(those) / 20)
    found = paired_difference(tally(these), tally(those))
    assert found.p == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())


def test_one_more_sample_from_each_of_three_writers_proves_nothing():
    assert paired_difference(tally([11, 16, 19]), tally([10, 15, 18])).p > 0.2


def test_the_correction_counts_every_pair_of_different_entries():
    leader, second = tally([18, 12, 20, 9, 15, 17]), tally([11, 13, 12, 2, 15, 9])
    tests = against_leader([second, tally([5] * 6), leader, tally([6] * 6), leader])
    assert tests[0] == pytest.approx(6 * paired_difference(second, leader).p)
    assert tests[2] == tests[4] == 1


def test_other_samples_cannot_be_paired():
    with pytest.raises(ValueError, match="same test samples"):
        paired_difference(tally([1, 1], 2), tally([1, 1], 3))
