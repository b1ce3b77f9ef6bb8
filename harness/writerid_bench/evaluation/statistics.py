"""Differences between entries, with their uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from writerid_bench.results.result import Result

RESAMPLES = 10_000

Hits = dict[tuple[str, str], float]
"""By writer and sample: the share of seeds that ranked the writer first."""


@dataclass(frozen=True)
class Difference:
    """In top-1, with its 95% interval."""

    mean: float
    low: float
    high: float


def hits_of(results: Sequence[Result]) -> Hits:
    seeds: dict[tuple[str, str], list[bool]] = {}
    for row in (row for result in results for row in result.test_samples()):
        seeds.setdefault((row["writer"], row["sample"]), []).append(row["rank"] == 1)
    return {sample: fmean(hits) for sample, hits in seeds.items()}


def paired_difference(these: Hits, those: Hits) -> Difference:
    """A percentile bootstrap over writers, since one writer's samples are not independent."""
    if these.keys() != those.keys():
        raise ValueError("a paired difference needs the same test samples on both sides")
    _, writers = np.unique([writer for writer, _ in these], return_inverse=True)
    gains = np.bincount(writers, [these[sample] - those[sample] for sample in these])
    sizes = np.bincount(writers)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    low, high = np.quantile(gains[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return Difference(float(gains.sum() / sizes.sum()), float(low), float(high))
