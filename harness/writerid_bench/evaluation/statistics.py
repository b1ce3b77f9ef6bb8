"""Intervals and paired tests that resample writers, whose own samples are not independent.

docs/statistics.md gives the reasons, and benchmarks/error_rates.py measures the error rates.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit, stdtr, stdtrit

from writerid_bench.arrays import Indices, Mask, Matrix
from writerid_bench.evaluation.open_set import decisions
from writerid_bench.workspace.results import Result, numbers_of

ALPHA = 0.05

Folds = Mapping[int, Sequence[Result]]
"""A result for each seed, by fold."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Each writer's test samples, and how many of them were right."""

    hits: Indices
    """(writers,) summed over the seeds."""
    sizes: Indices
    """(writers,) a sample counts once, however many seeds have tested it."""
    seeds: int = 1

    @cached_property
    def accuracy(self) -> float:
        """The accuracy, pooled over writers and seeds."""
        return int(self.hits.sum()) / (int(self.sizes.sum()) * self.seeds)

    @cached_property
    def mean_hits(self) -> Matrix:
        """Each writer's right answers, averaged over the seeds."""
        return self.hits / self.seeds

    @cached_property
    def outcome(self) -> bytes:
        """A value that two tallies of the same samples share if no writer fares differently."""
        return self.mean_hits.tobytes()


@dataclass(frozen=True)
class Estimate:
    """An accuracy or a difference of accuracies, with its 95% confidence interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    """A paired difference in accuracy, with its interval and p-value."""

    p: float
    """The two-sided p-value, not corrected for other comparisons."""

    def corrected(self, comparisons: int) -> float:
        """Return the p-value with Bonferroni's correction for so many comparisons."""
        return min(1.0, self.p * comparisons)


def estimate(tally: Tally) -> Estimate:
    """Return an accuracy with a jackknife interval, which is symmetric in log-odds."""
    accuracy, samples = tally.accuracy, int(tally.sizes.sum())
    if len(tally.sizes) < 2:
        return Estimate(accuracy, 0.0, 1.0)
    reach = stdtrit(_freedom(tally.sizes), 1 - ALPHA / 2)
    if accuracy in (0, 1):
        # No resample differs. One exception would have a standard error of 1 in log-odds.
        far = float(expit(math.log(max(1, samples - 1)) - reach))
        return Estimate(accuracy, far, 1.0) if accuracy else Estimate(accuracy, 0.0, 1 - far)
    spread = accuracy * (1 - accuracy)
    variance = _jackknife(tally.mean_hits, tally.sizes) or spread / samples
    middle, half = logit(accuracy), reach * math.sqrt(variance) / spread
    return Estimate(accuracy, float(expit(middle - half)), float(expit(middle + half)))


def paired_difference(these: Tally, those: Tally) -> Difference:
    """Test the difference between two accuracies on the same samples, writer by writer."""
    if not np.array_equal(these.sizes, those.sizes):
        raise ValueError("a paired difference needs the same test samples on both sides")
    mean, sizes = these.accuracy - those.accuracy, these.sizes
    if len(sizes) < 2:
        return Difference(mean, -1.0, 1.0, 1.0)
    if these.outcome == those.outcome:
        return Difference(0.0, 0.0, 0.0, 1.0)
    gains = these.mean_hits - those.mean_hits
    # A few like gains have almost no spread, yet prove no more than they would in McNemar's test.
    least = np.minimum(np.abs(gains), gains**2).sum() / int(sizes.sum()) ** 2
    error, freedom = math.sqrt(max(_jackknife(gains, sizes), least)), _freedom(sizes)
    half = float(stdtrit(freedom, 1 - ALPHA / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(mean) / error))
    return Difference(mean, max(-1.0, mean - half), min(1.0, mean + half), p)


def against_leader(tallies: Sequence[Tally]) -> list[float]:
    """Return each tally's corrected p-value for being as good as the best.

    The scores chose the leader, so any pair could have been tested, and every pair counts.
    """
    leader = max(tallies, key=lambda tally: tally.accuracy)
    pairs = max(1, math.comb(len({tally.outcome for tally in tallies}), 2))
    return [paired_difference(tally, leader).corrected(pairs) for tally in tallies]


def _jackknife(totals: Matrix, sizes: Indices) -> float:
    """Return the variance of the pooled mean, from leaving out each writer in turn."""
    means = (totals.sum() - totals) / (sizes.sum() - sizes)
    means -= means[0]  # So that equal means have a variance of exactly 0.
    return (len(sizes) - 1) * float(means.var())


def _freedom(sizes: Indices) -> float:
    """Return the degrees of freedom, from Kish's effective number of writers."""
    return max(1.0, int(sizes.sum()) ** 2 / int(sizes @ sizes) - 1)


class WriterIndex:
    """Who wrote each test sample of some folds.

    All of a benchmark's results list a fold's samples alike, so the names are read only once.
    """

    def __init__(self, folds: Folds) -> None:
        self._folds = sorted(folds)
        tables = [folds[fold][0].test_table(["writer"]) for fold in self._folds]
        writers = pa.concat_tables(tables)["writer"]
        names = writers.unique().sort()
        self.names: list[str] = names.to_pylist()
        self._numbers = numbers_of(pc.index_in(writers, names)).astype(np.intp)
        self._sizes = np.bincount(self._numbers)

    def tally(self, folds: Folds, top: int = 1, among: Mask | None = None) -> Tally:
        """Count top-k hits by writer. `among` picks test samples, and drops writers with none."""
        return self._tally(folds, lambda result: result.ranks <= top, among)

    def named(self, folds: Folds, rate: int) -> Tally | None:
        """Count by writer the samples that are rightly named at `rate` percent of strangers.

        It is None unless every result has a threshold at that rate.
        """
        results = [result for seeds in folds.values() for result in seeds]
        decided = [decisions(result, rate) for result in results]
        named = {r.path: it.named for r, it in zip(results, decided, strict=True) if it}
        return self._tally(folds, lambda result: named[result.path]) if all(decided) else None

    def _tally(
        self, folds: Folds, hits_of: Callable[[Result], Mask], among: Mask | None = None
    ) -> Tally:
        seeds = list(zip(*(folds[fold] for fold in self._folds), strict=True))
        right = sum(np.concatenate(list(map(hits_of, seed))) for seed in seeds)
        if among is None:
            return Tally(np.bincount(self._numbers, right).astype(int), self._sizes, len(seeds))
        hits, sizes = (np.bincount(self._numbers, x).astype(int) for x in (right * among, among))
        return Tally(hits[sizes > 0], sizes[sizes > 0], len(seeds))
