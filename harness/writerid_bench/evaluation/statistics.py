"""Intervals and paired tests that cover the luck of both the writers and the seeds.

docs/statistics.md gives the reasons, and benchmarks/error_rates.py measures the error rates.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import stdev

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import betaincinv, chdtri, expit, logit, stdtr, stdtrit

from writerid_bench.arrays import Indices, Mask, Matrix
from writerid_bench.evaluation.open_set import decisions
from writerid_bench.evaluation.randomness import depends_on_seed
from writerid_bench.workspace.results import Result, numbers_of

ALPHA = 0.05
TWO_SEEDS_NOTE = (
    "Two seeds say little about the spread over seeds, so the intervals are wide. A third seed "
    "usually narrows them."
)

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
    """How often each sample was tested: once for each seed, under each pooled condition."""
    by_seed: tuple[float, ...] = ()
    """Each seed's accuracy, from the lowest seed up."""
    random: bool = False
    """Whether another seed could give other hits."""

    @cached_property
    def seed_sd(self) -> float | None:
        """The standard deviation of the accuracy over seeds, or None with one seed."""
        return stdev(self.by_seed) if len(self.by_seed) > 1 else None

    @property
    def seeds_unmeasured(self) -> bool:
        """Whether the seed matters, but only one was run, so that no interval can cover it."""
        return self.random and self.seed_sd is None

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
    """Return an accuracy with an interval that covers other writers and other seeds."""
    accuracy, samples = tally.accuracy, int(tally.sizes.sum())
    if len(tally.sizes) < 2:
        return Estimate(accuracy, 0.0, 1.0)
    spread = accuracy * (1 - accuracy)
    by_writers = _jackknife(tally.mean_hits, tally.sizes) or spread / samples
    reach = float(stdtrit(_freedom(tally.sizes), 1 - ALPHA / 2))
    half = reach * math.sqrt(by_writers)
    if spread:
        low, high = (float(expit(logit(accuracy) + side / spread)) for side in (-half, half))
    else:
        # No resample differs. One exception would have a standard error of 1 in log-odds.
        far = float(expit(math.log(max(1, samples - 1)) - reach))
        low, high = (far, 1.0) if accuracy else (0.0, 1 - far)
    if accuracy > 0.5:
        low = min(low, _low_with_unseen_writer(accuracy, by_writers, tally.sizes))
    elif accuracy < 0.5:
        high = max(high, 1 - _low_with_unseen_writer(1 - accuracy, by_writers, tally.sizes))
    if tally.seed_sd:
        # On the plain scale, since in log-odds two seeds near 99% would reach down to 50%.
        variance, freedom = _with_seeds(by_writers, [tally])
        extra = math.sqrt(max(0.0, stdtrit(freedom, 1 - ALPHA / 2) ** 2 * variance - half**2))
        low = max(0.0, accuracy - math.hypot(accuracy - low, extra))
        high = min(1.0, accuracy + math.hypot(high - accuracy, extra))
    return Estimate(accuracy, low, high)


def paired_difference(these: Tally, those: Tally) -> Difference:
    """Test the difference between two accuracies on the same samples, over writers and seeds."""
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
    variance, freedom = _with_seeds(max(_jackknife(gains, sizes), least), [these, those])
    error = math.sqrt(variance)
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


def seeds_note(names: Sequence[str]) -> str:
    """Return the warning for the named entries with `seeds_unmeasured`, or "" if there are none."""
    if not names:
        return ""
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return (
        f"The spread over seeds was not measured for {listed}, which ran with one seed, so "
        "intervals and tests leave it out. To cover it, set `seeds: [0, 1, 2]`."
    )


def _with_seeds(by_writers: float, tallies: Sequence[Tally]) -> tuple[float, float]:
    """Add the variance of each tally's mean over seeds, and return the degrees of freedom too."""
    freedom = _freedom(tallies[0].sizes)
    seeded = [
        (it.seed_sd**2 / len(it.by_seed), len(it.by_seed) - 1) for it in tallies if it.seed_sd
    ]
    if not seeded:
        return by_writers, freedom
    # Welch-Satterthwaite would trust a few seeds that agree by chance, so it is given the upper
    # 75% confidence limit of their variance.
    parts = [(by_writers, freedom), *((each * df / chdtri(df, 0.75), df) for each, df in seeded)]
    freedom = sum(each for each, _ in parts) ** 2 / sum(each**2 / df for each, df in parts)
    return by_writers + sum(each for each, _ in seeded), float(freedom)


def _low_with_unseen_writer(accuracy: float, variance: float, sizes: Indices) -> float:
    """Return the lower limit with one more writer, whose accuracy is halfway to 50%.

    Near 100%, most errors belong to a few hard writers, and a test set often holds none of them.
    """
    loss = (accuracy - 0.5) / 2 / (_freedom(sizes) + 2)
    mean = accuracy - loss
    # The beta distribution of that mean and variance.
    count = mean * (1 - mean) / (variance + loss**2) - 1
    return float(betaincinv(mean * count, (1 - mean) * count, ALPHA / 2)) if count > 0 else 0.0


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
        repeats = list(zip(*(folds[fold] for fold in self._folds), strict=True))
        right = np.array([np.concatenate(list(map(hits_of, each))) for each in repeats])
        numbers = self._numbers
        if among is not None:
            right, numbers = right[:, among], numbers[among]
        sizes = np.bincount(numbers)
        hits = np.bincount(numbers, right.sum(axis=0)).astype(int)
        seeds = np.array([each[0].info.seed for each in repeats])
        by_seed = tuple(float(right[seeds == seed].mean()) for seed in np.unique(seeds))
        random = any(depends_on_seed(result.info) for result in repeats[0])
        return Tally(hits[sizes > 0], sizes[sizes > 0], len(repeats), by_seed, random)
