"""A table's columns, which the page, Markdown and LaTeX share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from writerid_bench.evaluation.metrics import FURTHER_SCORES
from writerid_bench.evaluation.statistics import Estimate
from writerid_bench.imaging.warp import Warp
from writerid_bench.reports.formatting import duration, percent
from writerid_bench.reports.leaderboard.table import LeaderboardRow, Table

RETRIEVAL = ("map", "eer", "auc")


@dataclass(frozen=True)
class Cell:
    text: str = ""
    order: float | None = None
    interval: Estimate | None = None

    @property
    def span(self) -> str:
        ends = self.interval
        return f"{percent(ends.low)}\N{EN DASH}{percent(ends.high)}" if ends else ""

    def __str__(self) -> str:
        return f"{self.text} ({self.span})" if self.interval else self.text


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    cell: Callable[[LeaderboardRow], Cell]
    about: str
    in_print: bool = True
    """Whether a paper's table has room for it."""
    ascending: bool = False
    """Whether less is better."""


def columns_of(table: Table) -> list[Column]:
    """Those after the rank and the name. Top-1 is the first."""
    warped = "" if not table.warp.alpha else f", warp {table.warp}"
    columns = [
        Column(f"Top-{top}{warped}", partial(_top, table, top), about)
        for top, about in ((1, "The writer was first"), (5, "The writer was in the first five"))
    ]
    abouts = ("Mean average precision", "Equal error rate", "Area under the ROC curve")
    columns += [
        Column(
            FURTHER_SCORES[name], partial(_retrieval, table, name), about, ascending=name == "eer"
        )
        for name, about in zip(RETRIEVAL, abouts, strict=True)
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
    return columns + SEARCH


def cells_of(table: Table, columns: Sequence[Column], row: LeaderboardRow) -> list[Cell]:
    """The control has only scores."""
    blank = SEARCH if row is table.control else []
    return [Cell() if column in blank else column.cell(row) for column in columns]


def _top(table: Table, top: int, row: LeaderboardRow) -> Cell:
    if not row.scores or row.warp != table.warp:
        return Cell()
    estimate = row.scores.top1 if top == 1 else row.scores.top5
    return Cell(percent(estimate.mean), estimate.mean, estimate)


def _retrieval(table: Table, name: str, row: LeaderboardRow) -> Cell:
    return _score(row.retrieval.get(name) if row.warp == table.warp else None)


def _warped(warp: Warp, row: LeaderboardRow) -> Cell:
    return _score(row.contender.by_warp.get(warp))


def _fold(table: Table, fold: int, row: LeaderboardRow) -> Cell:
    return _score(row.folds[fold].top1 if fold in row.folds and row.warp == table.warp else None)


def _compute(row: LeaderboardRow) -> Cell:
    return Cell(duration(row.contender.effort.seconds), row.contender.effort.seconds)


def _score(share: float | None) -> Cell:
    return Cell() if share is None else Cell(percent(share), share)


def _count(number: int) -> Cell:
    return Cell(f"{number:,}", number)


SEARCH = [
    Column("Seeds", lambda row: _count(row.seeds), "Averaged for each sample"),
    Column("Trials", lambda row: _count(row.contender.effort.trials), "In the whole search"),
    Column("Compute", _compute, "Of the whole search, features included", ascending=True),
    Column("Refit", lambda row: Cell(row.refit), "Fitted again on training plus validation"),
]
