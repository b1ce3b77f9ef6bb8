"""A table for each benchmark, with its entries ranked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum

from writerid_bench.evaluation.metrics import Accuracy, accuracy, retrieval_scores, validation_top1
from writerid_bench.evaluation.selection import FoldResults, Scoreboard
from writerid_bench.evaluation.statistics import (
    ALPHA,
    Estimate,
    Tally,
    WriterIndex,
    against_leader,
    estimate,
)
from writerid_bench.imaging.warp import NO_WARP, Warp, by_strength
from writerid_bench.workspace.records import BenchmarkRecord, EntryRecord
from writerid_bench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Effort:
    """Of the whole search, losers included."""

    trials: int
    """With the pruned and the failed."""
    pruned: int
    failed: int
    seconds: float
    """With each shared stage once."""


@dataclass(frozen=True, eq=False)
class Contender:
    board: Scoreboard
    entry: EntryRecord

    @property
    def sweep(self) -> str:
        return self.board.record.name

    @cached_property
    def standings(self) -> dict[Warp, FoldResults]:
        """From the weakest warp to the strongest."""
        standings = self.board.under_each_warp(self.entry)
        return {warp: standings[warp] for warp in sorted(standings, key=by_strength)}

    @cached_property
    def by_warp(self) -> dict[Warp, float]:
        """Top-1, where every fold is done."""
        standings = self.standings.items()
        return {warp: accuracy(each.results).top1 for warp, each in standings if each.complete}

    @cached_property
    def effort(self) -> Effort:
        results, pruned = self.board.results, self.entry.pruned
        seconds, failed = [each.seconds for each in pruned], 0
        stages: dict[str, float] = {}
        for trial in self.entry.trials():
            if done := next((results[each] for each in trial.results if each in results), None):
                seconds.append(done.info.fit_seconds)
                stages |= done.info.stage_seconds
            else:
                failed += trial.key in self.board.failures
        return Effort(
            len(seconds) + failed, len(pruned), failed, fsum([*seconds, *stages.values()])
        )


@dataclass(frozen=True)
class Scores:
    """Those of an entry that has finished every fold."""

    tally: Tally
    top1: Estimate
    top5: Estimate


@dataclass(frozen=True, eq=False)
class LeaderboardRow:
    contender: Contender
    name: str
    """The entry's, after its sweep's if another row has the same."""
    warp: Warp
    """The table's, or the entry's weakest if it was not tested under that."""
    scores: Scores | None
    rank: int | None = None
    p: float | None = None
    """Against the leader, corrected for all pairs."""

    @property
    def standing(self) -> FoldResults:
        return self.contender.standings[self.warp]

    @property
    def tied(self) -> bool:
        """Whether the test cannot tell it from the leader, which the leader is too."""
        return self.p is not None and self.p >= ALPHA

    @cached_property
    def folds(self) -> dict[int, Accuracy]:
        return {fold: accuracy(seeds) for fold, seeds in self.standing.folds.items()}

    @cached_property
    def retrieval(self) -> dict[str, float]:
        return retrieval_scores(self.standing.results) if self.scores else {}

    @cached_property
    def validation(self) -> float | None:
        return float(validation_top1(self.standing.results)) if self.scores else None

    @cached_property
    def winners(self) -> dict[int, str]:
        winners = self.contender.board.winners(self.contender.entry)
        return {fold: winners[fold].label for fold in self.standing.folds}

    @property
    def searched(self) -> bool:
        """Whether its winners had rivals."""
        entry = self.contender.entry
        return len(entry.configurations) + len(entry.pruned) > 1 and bool(self.standing.folds)

    @property
    def seeds(self) -> int:
        return len({trial.seed for trial in self.contender.entry.trials()})

    @cached_property
    def refit(self) -> str:
        """Whether the winners were fitted again on training plus validation."""
        said = {bool(result.info.params.get("refit")) for result in self.standing.results}
        return "some folds" if len(said) > 1 else "yes" if True in said else "no" if said else ""

    @cached_property
    def current_code(self) -> bool:
        return all(result.info.code.is_current for result in self.standing.results)

    @cached_property
    def notes(self) -> list[str]:
        effort, folds = self.contender.effort, self.contender.board.record.benchmark.folds
        notes = {
            f"incomplete: {len(self.standing.folds)} of {folds} folds": not self.scores,
            "not tested under the ranking's warp": self.scores and not self.rank,
            f"{effort.failed:,} failed": effort.failed,
            f"{effort.pruned:,} pruned": effort.pruned,
            "earlier code": not self.current_code,
        }
        return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class Table:
    benchmark: BenchmarkRecord
    warp: Warp
    """The test warp that ranks the rows."""
    warps: list[Warp]
    """Those of any row, from the weakest."""
    rows: list[LeaderboardRow]
    """The ranked ones come first."""
    control: LeaderboardRow | None

    @property
    def ranked(self) -> list[LeaderboardRow]:
        return [row for row in self.rows if row.rank]


def tables_of(workspace: Workspace) -> list[Table]:
    """Sweeps share a table if they have the same data and the same folds."""
    boards = defaultdict(list)
    for record in sorted(workspace.records(), key=lambda record: record.name):
        boards[record.benchmark.key].append(Scoreboard(record, workspace))
    return sorted(map(_table, boards.values()), key=lambda table: table.benchmark.name)


def _table(boards: Sequence[Scoreboard]) -> Table:
    contenders = [Contender(board, entry) for board in boards for entry in board.record.entries]
    controls = [Contender(board, board.record.control) for board in boards]
    warps = sorted({warp for board in boards for warp in board.record.test_warps}, key=by_strength)
    finished = Counter(warp for each in contenders for warp in each.by_warp)
    warp = NO_WARP if finished[NO_WARP] else max(warps, key=finished.__getitem__)

    complete = (s for each in contenders + controls for s in each.standings.values() if s.complete)
    writers = next((WriterIndex(standing.folds) for standing in complete), None)
    namesakes = Counter(each.entry.name for each in contenders)
    rows = [_row(each, namesakes[each.entry.name] > 1, warp, writers) for each in contenders]
    done = [_row(each, False, NO_WARP, writers) for each in controls if each.by_warp]

    # A sweep may spell out the data that another calls by name. Only the latter knows the caveats.
    benchmark = max(
        (board.record.benchmark for board in boards),
        key=lambda each: (bool(each.shortfall), bool(each.published)),
    )
    control = max(done, key=lambda row: row.current_code, default=None)
    return Table(benchmark, warp, warps, _ranked(rows, warp), control)


def _row(
    contender: Contender, in_full: bool, warp: Warp, writers: WriterIndex | None
) -> LeaderboardRow:
    warp = warp if warp in contender.standings else next(iter(contender.standings))
    standing, scores = contender.standings[warp], None
    if writers and standing.complete:
        top1, top5 = (writers.tally(standing.folds, top) for top in (1, 5))
        scores = Scores(top1, estimate(top1), estimate(top5))
    return LeaderboardRow(
        contender, f"{contender.sweep}/" * in_full + contender.entry.name, warp, scores
    )


def _ranked(rows: Sequence[LeaderboardRow], warp: Warp) -> list[LeaderboardRow]:
    """Equal scores share a rank."""
    tallies = {row: row.scores.tally for row in rows if row.scores and row.warp == warp}
    order = sorted(tallies, key=lambda row: -tallies[row].share)
    tests = against_leader([tallies[row] for row in order]) if order else []
    places: dict[float, int] = {}
    ranked = [
        replace(row, rank=places.setdefault(tallies[row].share, place), p=p)
        for place, (row, p) in enumerate(zip(order, tests, strict=True), start=1)
    ]
    return ranked + [row for row in rows if row not in tallies]
