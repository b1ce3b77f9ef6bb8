"""Two entries on the same test samples."""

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
class Side:
    name: str
    top1: Estimate
    top5: Estimate
    seeds: int
    current_code: bool


@dataclass(frozen=True)
class WriterGap:
    writer: str
    n: int
    a: float
    b: float
    difference: float


@dataclass(frozen=True)
class LengthGap:
    length: str
    n: int
    a: float
    b: float
    difference: Difference


@dataclass(frozen=True)
class Comparison:
    """Every difference is A minus B, and in top-1 unless it says otherwise."""

    benchmark: str
    test_warp: Warp
    folds: list[int]
    """Those that both have finished."""
    complete: bool
    n: int
    a: Side
    b: Side
    difference: Difference
    top5_difference: Difference
    by_writer: list[WriterGap]
    """From A's best to B's best."""
    by_length: list[LengthGap]


def compare(a: SweepEntry, b: SweepEntry, warp_name: str | None = None) -> Comparison:
    """Under the named test warp, or else the weakest that both were tested under."""
    warp, these, those = _paired(a, b, warp_name)
    writers = WriterIndex(these)
    top1, top5 = ((writers.tally(these, top), writers.tally(those, top)) for top in (1, 5))
    sides = [
        Side(entry.name, estimate(first), estimate(fifth), first.seeds, _is_current(folds))
        for entry, folds, first, fifth in zip((a, b), (these, those), top1, top5, strict=True)
    ]
    benchmark = max(a.record.benchmark, b.record.benchmark, key=lambda it: bool(it.shortfall))
    return Comparison(
        benchmark=benchmark.name,
        test_warp=warp,
        folds=list(these),
        complete=len(these) == benchmark.folds,
        n=int(top1[0].sizes.sum()),
        a=sides[0],
        b=sides[1],
        difference=paired_difference(*top1),
        top5_difference=paired_difference(*top5),
        by_writer=_by_writer(writers, *top1),
        by_length=_by_length(writers, these, those),
    )


def _paired(a: SweepEntry, b: SweepEntry, warp_name: str | None) -> tuple[Warp, Folds, Folds]:
    if a.record.benchmark.key != b.record.benchmark.key:
        raise InputError(
            f"{a.name} is on {a.record.benchmark.name}, and {b.name} is on "
            f"{b.record.benchmark.name}. Run both on the same data and folds to compare them."
        )
    these, those = (each.board.under_each_warp(each.entry) for each in (a, b))
    shared = sorted(these.keys() & those.keys(), key=by_strength)
    if not (warp := next((each for each in shared if warp_name in (None, str(each))), None)):
        raise InputError(
            f"{a.name} has the test warps {', '.join(map(str, these))}, and {b.name} has "
            f"{', '.join(map(str, those))}. Give --test-warp one that both have, or add one to "
            "a sweep's test_warp and run it again."
        )
    ours, theirs = these[warp].folds, those[warp].folds
    if not (folds := sorted(ours.keys() & theirs.keys())):
        raise InputError(f"{a.name} and {b.name} have no finished fold in common. Run them again.")
    return warp, {fold: ours[fold] for fold in folds}, {fold: theirs[fold] for fold in folds}


def _is_current(folds: Folds) -> bool:
    return all(result.info.code.is_current for seeds in folds.values() for result in seeds)


def _by_writer(writers: WriterIndex, these: Tally, those: Tally) -> list[WriterGap]:
    shares = [(each.mean_hits / each.sizes).tolist() for each in (these, those)]
    gaps = [
        WriterGap(name, size, a, b, a - b)
        for name, size, a, b in zip(writers.names, these.sizes.tolist(), *shares, strict=True)
    ]
    return sorted(gaps, key=lambda gap: -gap.difference)


def _by_length(writers: WriterIndex, these: Folds, those: Folds) -> list[LengthGap]:
    results = [seeds[0] for seeds in these.values()]
    lengths, gaps = np.concatenate([result.lengths for result in results]), []
    for at, scores in accuracy_by_length(results).items():
        among = (lengths >= at.shortest) & (lengths <= at.longest)
        a, b = (writers.tally(folds, among=among) for folds in (these, those))
        gaps.append(LengthGap(f"{at}", scores.n, a.share, b.share, paired_difference(a, b)))
    return gaps
