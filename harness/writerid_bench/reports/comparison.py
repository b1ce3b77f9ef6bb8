"""The paired comparison of two entries, A and B, on the same test samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from writerid_bench.errors import InputError, misspelt
from writerid_bench.evaluation.metrics import accuracy_by_length
from writerid_bench.evaluation.open_set import RATES, missing_thresholds, open_set_scores
from writerid_bench.evaluation.selection import FoldResults, SweepEntry, standard_results
from writerid_bench.evaluation.statistics import (
    ALPHA,
    TWO_SEEDS_NOTE,
    Difference,
    Estimate,
    Folds,
    Tally,
    WriterIndex,
    estimate,
    paired_difference,
    seeds_note,
)
from writerid_bench.imaging.conditions import (
    NAMED_CONDITIONS,
    STANDARD,
    conditions_among,
    warp_and_condition,
    warps_among,
)
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.workspace.results import Result


@dataclass(frozen=True)
class EntryScores:
    """One entry's accuracy on the test samples that a comparison uses."""

    name: str
    top1: Estimate
    top5: Estimate
    seeds: int
    current_code: bool
    shots: int | None
    top1_by_seed: dict[int, float]
    seed_sd: float | None
    """The standard deviation of top-1 over seeds, or None with one seed."""
    seeds_unmeasured: bool
    """Whether the method has randomness, and ran with only one seed."""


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
class OpenSetGap:
    """The share of known writers' samples that A and B rightly name, at one rate of strangers."""

    rate: int
    """The percentage of the validation strangers' samples that the thresholds accept."""
    a: Estimate
    b: Estimate
    difference: Difference
    a_accepted: float | None
    """The share of the test strangers' samples that A accepts, or None if its folds have none."""
    b_accepted: float | None


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare`. Each difference is A minus B, in top-1 unless named otherwise."""

    benchmark: str
    test_warp: Warp
    condition: str | None
    """The test condition's name, `standard` for the mean over that set, or None as scanned."""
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
    open_set: list[OpenSetGap]
    """Each rate that an open-set benchmark has enough validation strangers for."""
    verdict: str
    """A sentence on which entry has the better top-1, if either has."""
    notes: list[str]


@dataclass(frozen=True)
class _Tested:
    """An entry's results under a test warp, a condition or the standard conditions."""

    warp: Warp
    condition: str | None
    results: FoldResults


def compare(a: SweepEntry, b: SweepEntry, under: str | None = None) -> Comparison:
    """Compare two entries under the named test warp or condition, or by the `standard` mean.

    The default is the weakest test warp that both have.
    """
    tested, of_a, of_b = _paired(a, b, under)
    writers = WriterIndex(of_a)
    top1, top5 = ((writers.tally(of_a, top), writers.tally(of_b, top)) for top in (1, 5))
    alike = (
        it.record.benchmark for it in (a, b) if it.record.benchmark.key == a.record.benchmark.key
    )
    benchmark = max(alike, key=lambda it: bool(it.shortfall))
    scores = _scores(a, of_a, top1[0], top5[0]), _scores(b, of_b, top1[1], top5[1])
    difference = paired_difference(*top1)
    return Comparison(
        benchmark=benchmark.name,
        test_warp=tested.warp,
        condition=tested.condition,
        folds=list(of_a),
        complete=len(of_a) == benchmark.folds,
        n=int(top1[0].sizes.sum()),
        a=scores[0],
        b=scores[1],
        difference=difference,
        top5_difference=paired_difference(*top5),
        by_writer=_by_writer(writers, *top1),
        by_length=_by_length(writers, of_a, of_b),
        open_set=_open_set(writers, of_a, of_b),
        verdict=_verdict(difference, scores, alike=_differ_only_in_seeds(a, b)),
        notes=[*missing_thresholds(_pooled(of_a)), *_seed_notes(*scores), *_training_note(a, b)],
    )


def _verdict(difference: Difference, scores: Sequence[EntryScores], *, alike: bool) -> str:
    if difference.p >= ALPHA:
        return "The difference in top-1 is not significant."
    if alike:
        return "A and B differ only in their seeds, so the difference in top-1 is luck."
    lead = f"{'A' if difference.mean > 0 else 'B'} has the better top-1"
    if any(each.seeds_unmeasured for each in scores):
        return f"{lead} in this run, but another seed might change that."
    return f"{lead}."


def _differ_only_in_seeds(a: SweepEntry, b: SweepEntry) -> bool:
    these, those = ({each.key for each in it.entry.configurations} for it in (a, b))
    return these == those and a.record.benchmark.key == b.record.benchmark.key


def _training_note(a: SweepEntry, b: SweepEntry) -> list[str]:
    these, those = a.record.benchmark, b.record.benchmark
    note = f"B is on {those.name}, which tests the same samples but trains on other data."
    return [] if these.key == those.key else [note]


def _seed_notes(a: EntryScores, b: EntryScores) -> list[str]:
    unmeasured = [letter for letter, side in (("A", a), ("B", b)) if side.seeds_unmeasured]
    notes = [seeds_note(unmeasured)] if unmeasured else []
    if any(side.seed_sd and side.seeds == 2 for side in (a, b)):
        notes.append(TWO_SEEDS_NOTE)
    return notes


def _pooled(folds: Folds) -> list[Result]:
    return [result for seeds in folds.values() for result in seeds]


def _open_set(writers: WriterIndex, of_a: Folds, of_b: Folds) -> list[OpenSetGap]:
    scores = [open_set_scores(_pooled(folds)) for folds in (of_a, of_b)]
    return [
        OpenSetGap(
            rate,
            estimate(a),
            estimate(b),
            paired_difference(a, b),
            *(each.get(f"accepted_at_{rate}") for each in scores),
        )
        for rate in RATES
        if (a := writers.named(of_a, rate)) and (b := writers.named(of_b, rate))
    ]


def _paired(a: SweepEntry, b: SweepEntry, under: str | None) -> tuple[_Tested, Folds, Folds]:
    """Choose the warp or condition, and return both entries' results in their common folds."""
    if not a.record.benchmark.pairs_with(b.record.benchmark):
        raise InputError(
            f"{a.name} is on {a.record.benchmark.name}, and {b.name} is on "
            f"{b.record.benchmark.name}. Run both on the same data and folds to compare them. "
            "Only what they train on may differ."
        )
    of_a, of_b = _tested(a), _tested(b)
    shared = [name for name in of_a if name in of_b]
    if (name := under or next(iter(shared), "")) not in shared:
        meant = name and misspelt(name, [*of_a, *of_b, STANDARD, *NAMED_CONDITIONS])
        hint = f" Did you mean '{meant}'?" if meant and meant != name else ""
        raise InputError(
            f"{a.name} has the test warps {', '.join(of_a)}, and {b.name} has {', '.join(of_b)}. "
            "Give --test-warp or --condition one that both have, or add one to a sweep's "
            f"test_warp or test_conditions and run it again.{hint}"
        )
    folds_a, folds_b = of_a[name].results.folds, of_b[name].results.folds
    if not (folds := sorted(folds_a.keys() & folds_b.keys())):
        raise InputError(f"{a.name} and {b.name} have no finished fold in common. Run them again.")
    return of_a[name], {at: folds_a[at] for at in folds}, {at: folds_b[at] for at in folds}


def _tested(entry: SweepEntry) -> dict[str, _Tested]:
    """Return all that an entry can be compared under, by name, with the weakest warp first."""
    by_warp = entry.board.under_each_warp(entry.entry)
    warps = [*warps_among(by_warp), *conditions_among(by_warp)]
    tested = {str(warp): _Tested(*warp_and_condition(warp), by_warp[warp]) for warp in warps}
    if standard := standard_results(by_warp):
        tested[STANDARD] = _Tested(NO_WARP, STANDARD, standard)
    return tested


def _scores(entry: SweepEntry, folds: Folds, top1: Tally, top5: Tally) -> EntryScores:
    current = all(result.info.code.is_current for result in _pooled(folds))
    seeds = sorted({result.info.seed for result in _pooled(folds)})
    return EntryScores(
        name=entry.name,
        top1=estimate(top1),
        top5=estimate(top5),
        seeds=len(seeds),
        current_code=current,
        shots=entry.record.benchmark.shots,
        top1_by_seed=dict(zip(seeds, top1.by_seed, strict=True)),
        seed_sd=top1.seed_sd,
        seeds_unmeasured=top1.seeds_unmeasured,
    )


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
