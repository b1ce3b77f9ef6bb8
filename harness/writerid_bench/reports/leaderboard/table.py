"""The leaderboard's tables: one for each benchmark, with a ranked row for each entry."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum
from typing import Any, NamedTuple

from writerid_bench.evaluation.metrics import (
    Accuracy,
    Lengths,
    accuracy,
    accuracy_by_length,
    reported_validation,
    retrieval_scores,
)
from writerid_bench.evaluation.open_set import RATES, open_set_scores
from writerid_bench.evaluation.selection import FoldResults, Scoreboard, standard_results
from writerid_bench.evaluation.statistics import (
    ALPHA,
    Estimate,
    Tally,
    WriterIndex,
    against_leader,
    estimate,
)
from writerid_bench.imaging.conditions import STANDARD, Condition, conditions_among, warps_among
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.reports.leaderboard.privacy import public_label, without_paths
from writerid_bench.reports.leaderboard.titles import titles_of
from writerid_bench.workspace.records import BenchmarkRecord, ConfigurationRecord, EntryRecord
from writerid_bench.workspace.results import Result
from writerid_bench.workspace.workspace import Workspace

RANKS_BY_LENGTH = 50
"""The last rank whose accuracy is given by word length, for which its files are read again."""


class SeriesKey(NamedTuple):
    """The key under which the leaderboard's history keeps a row's scores."""

    benchmark_key: str
    sweep: str
    entry: str
    warp: str
    """The test warp, or `standard` for the mean over the standard conditions."""

    @property
    def name(self) -> str:
        """The entry's name, as `sweep/entry`."""
        return f"{self.sweep}/{self.entry}"

    @property
    def any_warp(self) -> "SeriesKey":
        """The key without its warp, which is the same for all series of one entry."""
        return self._replace(warp="")


@dataclass(frozen=True)
class SearchCost:
    """What an entry's whole search cost, including the configurations that lost."""

    trials: int
    """The number of trials, including those that were pruned or failed."""
    pruned: int
    failed: int
    seconds: float
    """The time of every fit, and of each shared stage once."""


@dataclass(frozen=True)
class PooledScores:
    """An entry's accuracy over the test samples of all folds, and its top-1 hits by writer."""

    tally: Tally
    top1: Estimate
    top5: Estimate
    named: dict[int, Estimate]
    """The share rightly named at each percentage of strangers that has a threshold."""

    @classmethod
    def of(cls, results: FoldResults | None, writers: WriterIndex | None) -> "PooledScores | None":
        """Pool the results of every fold, or return None until all are done."""
        if not (writers and results and results.complete):
            return None
        top1, top5 = (writers.tally(results.folds, top) for top in (1, 5))
        named = {at: estimate(it) for at in RATES if (it := writers.named(results.folds, at))}
        return cls(top1, estimate(top1), estimate(top5), named)


@dataclass(frozen=True, eq=False)
class LeaderboardRow:
    """An entry of a sweep, or the sweep's control, as a leaderboard table shows it."""

    board: Scoreboard
    entry: EntryRecord
    results_by_warp: dict[Warp, FoldResults]
    """The fold winners' results under each test warp, from the weakest warp to the strongest."""
    results_by_condition: dict[Warp, FoldResults]
    name: str
    """The entry's name, or `sweep/entry` if another row has the same name."""
    warp: Warp = NO_WARP
    """The table's test warp, or the entry's weakest if it was not tested under the table's."""
    scores: PooledScores | None = None
    """The scores under `warp`, or None until every fold is done."""
    standard: PooledScores | None = None
    """The mean over the standard conditions, or None until every fold is done under each."""
    rank: int | None = None
    p: float | None = None
    """The p-value of the paired test against the leader, corrected for all pairs."""
    ranked_by: Tally | None = None
    """The hits that gave the row its rank."""
    why_unranked: str = ""
    """The note that the row gets if it has scores but no rank."""
    below_control: bool = False
    """Whether its top-1 is lower than the control's, both without a warp."""

    @property
    def sweep(self) -> str:
        """The name of the entry's sweep."""
        return self.board.record.name

    @property
    def series_key(self) -> SeriesKey:
        """The key of the row's scores in the history."""
        record = self.board.record
        return SeriesKey(record.benchmark.key, record.name, self.entry.name, str(self.warp))

    @property
    def standard_key(self) -> SeriesKey:
        """The key of the row's standard mean in the history."""
        return self.series_key._replace(warp=STANDARD)

    @property
    def series(self) -> dict[SeriesKey, Tally]:
        """The row's finished scores that the history follows: its top-1 and its standard mean."""
        scores = {self.series_key: self.scores, self.standard_key: self.standard}
        return {key: each.tally for key, each in scores.items() if each}

    @property
    def results_by_name(self) -> dict[str, FoldResults]:
        """The fold winners' results by the name of a test warp or condition, or `standard`."""
        tested = self.results_by_warp | self.results_by_condition
        standard = standard_results(self.results_by_condition)
        named = {str(warp): results for warp, results in tested.items()}
        return named | {STANDARD: standard} if standard else named

    @property
    def all_results(self) -> list[Result]:
        """The fold winners' results under every test warp and condition."""
        tested = self.results_by_warp | self.results_by_condition
        return [result for each in tested.values() for result in each.results]

    @property
    def fold_results(self) -> FoldResults:
        """The fold winners' results under the row's warp."""
        return self.results_by_warp[self.warp]

    @property
    def tied(self) -> bool:
        """Whether the row is the leader, or the paired test cannot tell it from the leader."""
        return self.p is not None and self.p >= ALPHA

    @cached_property
    def top1_by_warp(self) -> dict[Warp, float]:
        """The entry's top-1 under each test warp for which every fold is done."""
        return _top1_where_complete(self.results_by_warp)

    @cached_property
    def top1_by_condition(self) -> dict[Warp, float]:
        """The entry's top-1 under each test condition for which every fold is done."""
        return _top1_where_complete(self.results_by_condition)

    @cached_property
    def accuracy_by_fold(self) -> dict[int, Accuracy]:
        """The entry's accuracy in each finished fold."""
        return {fold: accuracy(seeds) for fold, seeds in self.fold_results.folds.items()}

    @cached_property
    def accuracy_by_length(self) -> dict[Lengths, Accuracy]:
        """A leading entry's accuracy by the length of the text. `n` counts each sample once."""
        leading = self.rank and self.rank <= RANKS_BY_LENGTH
        pooled = accuracy_by_length(self.fold_results.results) if leading else {}
        return {at: replace(each, n=each.n // self.seeds) for at, each in pooled.items()}

    @cached_property
    def top1_by_topics(self) -> dict[int, float]:
        """A ranked entry's top-1 by the topic count, as if it had had only that count."""
        return self._top1_by("topics", lambda value: isinstance(value, int) and value > 0)

    @cached_property
    def top1_by_backbone(self) -> dict[str, float]:
        """A ranked entry's top-1 by the backbone, as if it had had only that backbone."""
        return self._top1_by("backbone", lambda it: isinstance(it, str) and it == without_paths(it))

    def _top1_by(self, name: str, usable: Callable[[Any], bool]) -> dict[Any, float]:
        """Select among the configurations of each value of a parameter, and return their top-1.

        A user's method may give the name another use, so only `usable` values count.
        """
        groups: dict[Any, list[ConfigurationRecord]] = {}
        for each in self.entry.configurations if self.rank else []:
            # Without styles, the topic count is set and not used.
            if usable(value := each.params.get(name)) and each.params.get("styles") != "none":
                groups.setdefault(value, []).append(each)
        scores = {}
        for value, configurations in sorted(groups.items()):
            narrowed = self.entry.model_copy(update={"configurations": configurations})
            winners = self.board.of_entry(narrowed, self.board.record.test_warps.index(self.warp))
            if winners.complete:
                scores[value] = accuracy(winners.results).top1
        return scores

    @cached_property
    def retrieval(self) -> dict[str, float]:
        """The entry's retrieval scores by name, once every fold is done."""
        return retrieval_scores(self.fold_results.results) if self.scores else {}

    @cached_property
    def open_set(self) -> dict[str, float]:
        """The entry's open-set scores by name, once every fold is done."""
        return open_set_scores(self.fold_results.results) if self.scores else {}

    @cached_property
    def validation(self) -> float | None:
        """The fold winners' validation top-1, once every fold is done."""
        return reported_validation(self.fold_results.results) if self.scores else None

    @cached_property
    def winners(self) -> dict[int, str]:
        """The label of the configuration that won each finished fold, without paths."""
        winners = self.board.winners(self.entry)
        return {fold: public_label(winners[fold]) for fold in self.fold_results.folds}

    @property
    def searched(self) -> bool:
        """Whether the entry has a fold winner that was chosen among several configurations."""
        tried = len(self.entry.configurations) + len(self.entry.pruned)
        return tried > 1 and bool(self.fold_results.folds)

    @property
    def seeds(self) -> int:
        """The number of seeds that the entry ran with."""
        return len({trial.seed for trial in self.entry.trials()})

    @cached_property
    def cost(self) -> SearchCost:
        """The trials and the time that the entry's whole search took."""
        results, pruned = self.board.results, self.entry.pruned
        seconds, failed = [each.seconds for each in pruned], 0
        stages: dict[str, float] = {}
        for trial in self.entry.trials():
            if done := next((results[each] for each in trial.results if each in results), None):
                seconds.append(done.info.fit_seconds)
                stages |= done.info.stage_seconds
            else:
                failed += trial.key in self.board.failures
        total = fsum([*seconds, *stages.values()])
        return SearchCost(len(seconds) + failed, len(pruned), failed, total)

    @cached_property
    def refit(self) -> str:
        """Whether the winners were fitted again on training plus validation, in words."""
        flags = {bool(result.info.params.get("refit")) for result in self.fold_results.results}
        return "some folds" if len(flags) > 1 else "yes" if True in flags else "no" if flags else ""

    @cached_property
    def current_code(self) -> bool:
        """Whether all of the row's results come from the code as it is now."""
        return all(result.info.code.is_current for result in self.fold_results.results)

    @cached_property
    def notes(self) -> list[str]:
        """The warnings that are shown beside the entry's name."""
        folds = self.board.record.benchmark.folds
        notes = {
            f"incomplete: {len(self.fold_results.folds)} of {folds} folds": not self.scores,
            self.why_unranked: self.scores and self.why_unranked,
            f"{self.cost.failed:,} failed": self.cost.failed,
            f"{self.cost.pruned:,} pruned": self.cost.pruned,
            "earlier code": not self.current_code,
        }
        return [note for note, applies in notes.items() if applies]


@dataclass(frozen=True)
class LeaderboardTable:
    """The entries of all the sweeps that ran on one benchmark."""

    benchmark: BenchmarkRecord
    warp: Warp
    """The test warp under which the rows are ranked."""
    warps: list[Warp]
    """Every test warp that any row has, from the weakest to the strongest."""
    rows: list[LeaderboardRow]
    """The ranked rows from the best down, and then the rows that cannot be ranked."""
    control: LeaderboardRow | None
    conditions: list[Condition]
    """Every test condition that any row has, with the standard ones first."""
    writers: WriterIndex | None
    """Who wrote each test sample, or None until any row has finished every fold."""
    title: str = ""
    """The benchmark's name for readers, which no other table of the workspace has."""
    score: str = "top-1"
    """What the rows are ranked by."""

    @cached_property
    def tested(self) -> tuple[int, int] | None:
        """The number of known writers' test samples and of those writers, if any row has scores."""
        rows = [*self.rows, self.control] if self.control else self.rows
        sizes = next((row.scores.tally.sizes for row in rows if row.scores), None)
        return None if sizes is None else (int(sizes.sum()), len(sizes))

    @property
    def ranked(self) -> list[LeaderboardRow]:
        """The rows that have a rank, from the best down."""
        return [row for row in self.rows if row.rank]

    @cached_property
    def by_conditions(self) -> "LeaderboardTable | None":
        """A second table, of the rows that have test conditions, ranked by their standard mean."""
        rows = [row for row in self.rows if row.results_by_condition]
        tallies = {row: row.standard.tally for row in rows if row.standard}
        ranked = _ranked(rows, tallies, "lacks a standard condition" if tallies else "")
        return replace(self, rows=ranked, control=None, score="standard mean") if rows else None


def tables_of(workspace: Workspace) -> list[LeaderboardTable]:
    """Rank a workspace's entries. Sweeps share a table if they have the same data and folds."""
    boards = defaultdict(list)
    for record in sorted(workspace.records(), key=lambda record: record.name):
        boards[record.benchmark.key].append(Scoreboard(record, workspace))
    tables = sorted(map(_table, boards.values()), key=_place)
    titles = titles_of([it.benchmark for it in tables], [it.rows[0].sweep for it in tables])
    return [replace(table, title=title) for table, title in zip(tables, titles, strict=True)]


def _place(table: LeaderboardTable) -> tuple[str, str, int, str]:
    benchmark = table.benchmark
    return benchmark.dataset, benchmark.split, benchmark.shots or 0, benchmark.name


def _table(boards: Sequence[Scoreboard]) -> LeaderboardTable:
    names = Counter(entry.name for board in boards for entry in board.record.entries)
    rows = [
        _unscored_row(board, entry, with_sweep=names[entry.name] > 1)
        for board in boards
        for entry in board.record.entries
    ]
    controls = [_unscored_row(board, board.record.control, with_sweep=False) for board in boards]
    tested = [warp for board in boards for warp in board.record.test_warps]
    warps = warps_among(tested)
    finished = Counter(w for row in rows for w, it in row.results_by_warp.items() if it.complete)
    warp = NO_WARP if finished[NO_WARP] else max(warps, key=finished.__getitem__)

    results = (each for row in rows + controls for each in row.results_by_warp.values())
    writers = next((WriterIndex(each.folds) for each in results if each.complete), None)
    rows = [_scored(row, warp, writers) for row in rows]
    tallies = {row: row.scores.tally for row in rows if row.scores and row.warp == warp}
    rows = _ranked(rows, tallies, "not tested under the ranking's warp")
    controls = [_scored(row, NO_WARP, writers) for row in controls if row.fold_results.complete]

    # A sweep may spell out the data that another calls by name. Only the latter knows the caveats.
    benchmark = max(
        (board.record.benchmark for board in boards),
        key=lambda each: (bool(each.shortfall), bool(each.published)),
    )
    control = max(controls, key=lambda row: row.current_code, default=None)
    floor = control.top1_by_warp[NO_WARP] if control else 0
    rows = [replace(it, below_control=it.top1_by_warp.get(NO_WARP, 1) < floor) for it in rows]
    conditions = conditions_among(tested)
    return LeaderboardTable(benchmark, warp, warps, rows, control, conditions, writers)


def _unscored_row(board: Scoreboard, entry: EntryRecord, with_sweep: bool) -> LeaderboardRow:
    results = board.under_each_warp(entry)
    return LeaderboardRow(
        board,
        entry,
        {warp: results[warp] for warp in warps_among(results)},
        {condition: results[condition] for condition in conditions_among(results)},
        f"{board.record.name}/" * with_sweep + entry.name,
    )


def _top1_where_complete(results: Mapping[Warp, FoldResults]) -> dict[Warp, float]:
    return {warp: accuracy(each.results).top1 for warp, each in results.items() if each.complete}


def _scored(row: LeaderboardRow, warp: Warp, writers: WriterIndex | None) -> LeaderboardRow:
    warp = warp if warp in row.results_by_warp else next(iter(row.results_by_warp))
    scores = PooledScores.of(row.results_by_warp[warp], writers)
    standard = PooledScores.of(standard_results(row.results_by_condition), writers)
    return replace(row, warp=warp, scores=scores, standard=standard)


def _ranked(
    rows: Sequence[LeaderboardRow], tallies: Mapping[LeaderboardRow, Tally], why_unranked: str
) -> list[LeaderboardRow]:
    """Sort the rows by their tallies, and test each against the leader. Equal ones share a rank."""
    order = sorted(tallies, key=lambda row: -tallies[row].accuracy)
    p_values = against_leader([tallies[row] for row in order]) if order else []
    ranks: dict[float, int] = {}
    ranked = []
    for position, (row, p) in enumerate(zip(order, p_values, strict=True), start=1):
        rank = ranks.setdefault(tallies[row].accuracy, position)
        ranked.append(replace(row, rank=rank, p=p, ranked_by=tallies[row], why_unranked=""))
    return ranked + [
        replace(row, rank=None, p=None, ranked_by=None, why_unranked=why_unranked)
        for row in rows
        if row not in tallies
    ]
