"""Accuracies from per-sample ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import mean

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.results.result import Result


@dataclass(frozen=True)
class Accuracy:
    n: int
    top1: float
    top5: float

    @classmethod
    def of(cls, ranks: Indices) -> "Accuracy":
        return cls(len(ranks), float(np.mean(ranks <= 1)), float(np.mean(ranks <= 5)))


@dataclass(frozen=True, order=True)
class Lengths:
    """A word length, or a bin of them."""

    shortest: int
    longest: int

    def __format__(self, spec: str) -> str:
        return "-".join(format(end, spec) for end in sorted({self.shortest, self.longest}))


def accuracy(results: Sequence[Result]) -> Accuracy:
    """Pooled over samples. Every seed tests the same samples, so this also averages seeds."""
    return Accuracy.of(np.concatenate([result.ranks for result in results]))


def accuracy_by_length(results: Sequence[Result]) -> dict[Lengths, Accuracy]:
    """Samples without text are in no bin."""
    ranks = np.concatenate([result.ranks for result in results])
    width = results[0].info.length_bin
    starts = np.concatenate([result.lengths for result in results]) // width * width
    return {
        Lengths(start, start + width - 1): Accuracy.of(ranks[starts == start])
        for start in np.unique(starts[starts >= 0]).tolist()
    }


def validation_top1(results: Sequence[Result]) -> Fraction:
    """The mean over results. It is exact, so that rounding never decides a tie."""
    return mean(
        Fraction(int(np.sum(result.validation_ranks == 1)), len(result.validation_ranks))
        for result in results
    )
