"""The columns of a leaderboard table, which the page, Markdown and LaTeX all use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from writerid_bench.evaluation.metrics import FURTHER_SCORES
from writerid_bench.evaluation.statistics import Estimate
from writerid_bench.imaging.warp import Warp
from writerid_bench.reports.formatting import duration, percent
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable

RETRIEVAL_SCORES = ("map", "eer", "auc")


@dataclass(frozen=True)
class Cell:
    """One value in a table: its text, the number that it sorts by, and any 95% interval."""

    text: str = ""
    sort_key: float | None = None
    interval: Estimate | None = None

    @property
    def interval_text(self) -> str:
        """The interval's two ends in percent, or an empty string if the cell has no interval."""
        ends = self.interval
        return f"{percent(ends.low)}\N{EN DASH}{percent(ends.high)}" if ends else ""

    def __str__(self) -> str:
        return f"{self.text} ({self.interval_text})" if self.interval else self.text


@dataclass(frozen=True, eq=False)
class Column:
    """A table's column: its heading, and the function that gives each row's cell."""

    heading: str
    cell: Callable[[LeaderboardRow], Cell]
    tooltip: str
    in_print: bool = True
    """Whether the LaTeX table, which has less room, includes the column."""
    ascending: bool = False
    """Whether a smaller value is better."""


def columns_of(table: LeaderboardTable) -> list[Column]:
    """Return the columns that follow the rank and the entry's name, starting with top-1."""
    warped = "" if not table.warp.alpha else f", warp {table.warp}"
    columns = [
        Column(f"Top-{top}{warped}", partial(_top, table, top), tooltip)
        for top, tooltip in ((1, "The writer was first"), (5, "The writer was in the first five"))
    ]
    tooltips = ("Mean average precision", "Equal error rate", "Area under the ROC curve")
    columns += [
        Column(
            FURTHER_SCORES[name], partial(_retrieval, table, name), tooltip, ascending=name == "eer"
        )
        for name, tooltip in zip(RETRIEVAL_SCORES, tooltips, strict=True)
        if table.benchmark.retrieval
    ]
    columns += [
        Column(f"Warp {warp}", partial(_warped, warp), f"Top-1, ink moved {warp.strength:.2g} px")
        for warp in table.warps
        if warp != table.warp
    ]
    columns += [
        Column(f"Fold {fold}", partial(_fold, table, fold), "Top-1", in_print=False)
        for fold in range(table.benchmark.folds)
        if table.benchmark.folds > 1
    ]
    return columns + SEARCH_COLUMNS


def cells_of(table: LeaderboardTable, columns: Sequence[Column], row: LeaderboardRow) -> list[Cell]:
    """Return a row's cell in each column. The control leaves the search's columns blank."""
    blank = SEARCH_COLUMNS if row is table.control else []
    return [Cell() if column in blank else column.cell(row) for column in columns]


def _top(table: LeaderboardTable, top: int, row: LeaderboardRow) -> Cell:
    if not row.scores or row.warp != table.warp:
        return Cell()
    estimate = row.scores.top1 if top == 1 else row.scores.top5
    return Cell(percent(estimate.mean), estimate.mean, estimate)


def _retrieval(table: LeaderboardTable, name: str, row: LeaderboardRow) -> Cell:
    return _score(row.retrieval.get(name) if row.warp == table.warp else None)


def _warped(warp: Warp, row: LeaderboardRow) -> Cell:
    return _score(row.top1_by_warp.get(warp))


def _fold(table: LeaderboardTable, fold: int, row: LeaderboardRow) -> Cell:
    return _score(
        row.accuracy_by_fold[fold].top1
        if fold in row.accuracy_by_fold and row.warp == table.warp
        else None
    )


def _compute(row: LeaderboardRow) -> Cell:
    return Cell(duration(row.cost.seconds), row.cost.seconds)


def _score(score: float | None) -> Cell:
    return Cell() if score is None else Cell(percent(score), score)


def _count(number: int) -> Cell:
    return Cell(f"{number:,}", number)


SEARCH_COLUMNS = [
    Column("Seeds", lambda row: _count(row.seeds), "Averaged for each sample"),
    Column("Trials", lambda row: _count(row.cost.trials), "In the whole search"),
    Column("Compute", _compute, "Of the whole search, features included", ascending=True),
    Column("Refit", lambda row: Cell(row.refit), "Fitted again on training plus validation"),
]
