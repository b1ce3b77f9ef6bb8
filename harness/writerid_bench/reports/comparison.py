"""The paired comparison of two entries, A and B, on the same test samples."""

from dataclasses import dataclass

import numpy as np

from writerid_bench.errors import InputError
from writerid_bench.evaluation.metrics import accuracy_by_length
from writerid_bench.evaluation.selection import SweepEntry
from writerid_bench.evaluation.statistics import (
    Difference,
    Estimate,
    Folds,
    Tally,
    WriterIndex,
    estimate,
    paired_difference,
)
from writerid_bench.imaging.warp import Warp, by_strength


@dataclass(frozen=True)
class EntryScores:
    """One entry's accuracy on the test samples that a comparison uses."""

    name: str
    top1: Estimate
    top5: Estimate
    seeds: int
    current_code: bool


@dataclass(frozen=True)
class WriterGap:
    """The top-1 of A and of B on one writer's `n` test samples."""

    writer: str
    n: int
    a: float
    b: float
    difference: float


@dataclass(frozen=True)
class LengthGap:
    """The top-1 of A and of B on the `n` test samples of one word length."""

    length: str
    n: int
    a: float
    b: float
    difference: Difference


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare`. Each difference is A minus B, in top-1 unless named otherwise."""

    benchmark: str
    test_warp: Warp
    folds: list[int]
    """The folds that both entries have finished."""
    complete: bool
    n: int
    a: EntryScores
    b: EntryScores
    difference: Difference
    top5_difference: Difference
    by_writer: list[WriterGap]
    """Every writer, from the one on whom A leads most to the one on whom B leads most."""
    by_length: list[LengthGap]


def compare(a: SweepEntry, b: SweepEntry, warp_name: str | None = None) -> Comparison:
    """Compare two entries under the named test warp, or else the weakest that both have."""
    warp, of_a, of_b = _paired(a, b, warp_name)
    writers = WriterIndex(of_a)
    top1, top5 = ((writers.tally(of_a, top), writers.tally(of_b, top)) for top in (1, 5))
    benchmark = max(a.record.benchmark, b.record.benchmark, key=lambda it: bool(it.shortfall))
    return Comparison(
        benchmark=benchmark.name,
        test_warp=warp,
        folds=list(of_a),
        complete=len(of_a) == benchmark.folds,
        n=int(top1[0].sizes.sum()),
        a=_scores(a, of_a, top1[0], top5[0]),
        b=_scores(b, of_b, top1[1], top5[1]),
        difference=paired_difference(*top1),
        top5_difference=paired_difference(*top5),
        by_writer=_by_writer(writers, *top1),
        by_length=_by_length(writers, of_a, of_b),
    )


def _paired(a: SweepEntry, b: SweepEntry, warp_name: str | None) -> tuple[Warp, Folds, Folds]:
    """Choose the test warp, and return each entry's results in the folds that both finished."""
    if a.record.benchmark.key != b.record.benchmark.key:
        raise InputError(
            f"{a.name} is on {a.record.benchmark.name}, and {b.name} is on "
            f"{b.record.benchmark.name}. Run both on the same data and folds to compare them."
        )
    of_a, of_b = (each.board.under_each_warp(each.entry) for each in (a, b))
    shared = sorted(of_a.keys() & of_b.keys(), key=by_strength)
    if not (warp := next((each for each in shared if warp_name in (None, str(each))), None)):
        raise InputError(
            f"{a.name} has the test warps {', '.join(map(str, of_a))}, and {b.name} has "
            f"{', '.join(map(str, of_b))}. Give --test-warp one that both have, or add one to "
            "a sweep's test_warp and run it again."
        )
    folds_a, folds_b = of_a[warp].folds, of_b[warp].folds
    if not (folds := sorted(folds_a.keys() & folds_b.keys())):
        raise InputError(f"{a.name} and {b.name} have no finished fold in common. Run them again.")
    return warp, {fold: folds_a[fold] for fold in folds}, {fold: folds_b[fold] for fold in folds}


def _scores(entry: SweepEntry, folds: Folds, top1: Tally, top5: Tally) -> EntryScores:
    current = all(result.info.code.is_current for seeds in folds.values() for result in seeds)
    return EntryScores(entry.name, estimate(top1), estimate(top5), top1.seeds, current)


def _by_writer(writers: WriterIndex, of_a: Tally, of_b: Tally) -> list[WriterGap]:
    top1 = [(each.mean_hits / each.sizes).tolist() for each in (of_a, of_b)]
    gaps = [
        WriterGap(name, size, a, b, a - b)
        for name, size, a, b in zip(writers.names, of_a.sizes.tolist(), *top1, strict=True)
    ]
    return sorted(gaps, key=lambda gap: -gap.difference)


def _by_length(writers: WriterIndex, of_a: Folds, of_b: Folds) -> list[LengthGap]:
    results = [seeds[0] for seeds in of_a.values()]
    lengths, gaps = np.concatenate([result.lengths for result in results]), []
    for length_bin, scores in accuracy_by_length(results).items():
        among = (lengths >= length_bin.shortest) & (lengths <= length_bin.longest)
        a, b = (writers.tally(folds, among=among) for folds in (of_a, of_b))
        gaps.append(
            LengthGap(f"{length_bin}", scores.n, a.accuracy, b.accuracy, paired_difference(a, b))
        )
    return gaps
