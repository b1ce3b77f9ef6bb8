"""The columns of a leaderboard table, which the page, Markdown and LaTeX all use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from writerid_bench.evaluation.metrics import FURTHER_SCORES
from writerid_bench.evaluation.open_set import RATES
from writerid_bench.evaluation.statistics import Estimate
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.reports.formatting import bits, duration, percent
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.reports.leaderboard.text_table import Cell

RETRIEVAL_SCORES = {
    "map": "Mean average precision",
    "eer": "Equal error rate",
    "auc": "Area under the ROC curve",
    "cllr": "Cost of the likelihood ratios in bits, calibrated on validation; 1 says nothing",
}
COSTS = ("eer", "cllr")


@dataclass(frozen=True, eq=False)
class Column:
    """A table's column: its heading, and the function that gives each row's cell."""

    heading: str
    cell: Callable[[LeaderboardRow], Cell]
    tooltip: str
    in_latex: bool = True
    """Whether the LaTeX table, which has less room, includes the column."""
    ascending: bool = False
    """Whether a smaller value is better."""


def columns_of(table: LeaderboardTable) -> list[Column]:
    """Return the columns that follow the rank and the entry's name, starting with top-1."""

    def top(k: int, row: LeaderboardRow) -> Cell:
        if not row.scores or row.warp != table.warp:
            return Cell()
        return _estimate(row.scores.top1 if k == 1 else row.scores.top5)

    def retrieval(name: str, row: LeaderboardRow) -> Cell:
        score = row.retrieval.get(name) if row.warp == table.warp else None
        return _score(score, bits if name == "cllr" else percent)

    def under(warp: Warp, row: LeaderboardRow) -> Cell:
        return _score(row.top1_by_warp.get(warp))

    def in_fold(fold: int, row: LeaderboardRow) -> Cell:
        scores = row.accuracy_by_fold.get(fold)
        return _score(scores.top1 if scores and row.warp == table.warp else None)

    warped = f", warp {table.warp}" if table.warp.alpha else ""
    columns = [
        Column(f"Top-1{warped}", partial(top, 1), "The writer was first"),
        Column(f"Top-5{warped}", partial(top, 5), "The writer was in the first five"),
    ]
    columns += _seed_sd(table) + _standard_mean(table)
    if table.benchmark.retrieval:
        columns += [
            Column(FURTHER_SCORES[name], partial(retrieval, name), meaning, ascending=name in COSTS)
            for name, meaning in RETRIEVAL_SCORES.items()
        ]
    columns += [column for rate in RATES for column in _open_set(table, rate)]
    columns += [
        Column(f"Warp {warp}", partial(under, warp), f"Top-1, ink moved {warp.strength:.2g} px")
        for warp in table.warps
        if warp != table.warp
    ]
    if table.benchmark.folds > 1:
        columns += [
            Column(f"Fold {fold}", partial(in_fold, fold), "Top-1", in_latex=False)
            for fold in range(table.benchmark.folds)
        ]
    return columns + SEARCH_COLUMNS


def condition_columns(table: LeaderboardTable) -> list[Column]:
    """Return the columns of the table by test conditions, starting with any standard mean."""

    def under(warp: Warp, row: LeaderboardRow) -> Cell:
        return _score((row.top1_by_warp | row.top1_by_condition).get(warp))

    return [
        *_standard_mean(table),
        *_seed_sd(table.by_conditions or table),
        Column("As scanned", partial(under, NO_WARP), "Top-1"),
        *(Column(str(it), partial(under, it), f"Top-1, {it.settings}") for it in table.conditions),
    ]


def _open_set(table: LeaderboardTable, rate: int) -> list[Column]:
    """Return the columns of the threshold for `rate` percent of strangers, if any row has one."""

    def named(row: LeaderboardRow) -> Cell:
        share = row.scores.named.get(rate) if row.scores and row.warp == table.warp else None
        return _estimate(share) if share else Cell()

    def score(name: str, row: LeaderboardRow) -> Cell:
        return _score(row.open_set.get(f"{name}_at_{rate}") if row.warp == table.warp else None)

    if not any(row.scores and rate in row.scores.named for row in table.rows):
        return []
    accepted, overall = partial(score, "accepted"), partial(score, "overall")
    columns = [
        Column(f"Named at {rate}%", named, "Known writers' samples accepted and rightly named"),
        Column(f"Accepted at {rate}%", accepted, "Test strangers' samples", ascending=True),
    ]
    # Elsewhere the sweep chooses the share of strangers, on which this accuracy depends.
    if table.benchmark.split == "given":
        columns.append(Column(f"Overall at {rate}%", overall, "Accuracy, strangers included"))
    return columns


def _seed_sd(table: LeaderboardTable) -> list[Column]:
    """Return the column of the spread over seeds, if any row has one or left it unmeasured."""

    def spread(row: LeaderboardRow) -> Cell:
        if not (tally := row.ranked_by):
            return Cell()
        return Cell("unmeasured") if tally.seeds_unmeasured else _score(tally.seed_sd)

    meaning = f"The standard deviation of the {table.score} over seeds, in points"
    shown = any(spread(row).text for row in table.rows)
    return [Column("Seed SD", spread, meaning, ascending=True)] if shown else []


def _standard_mean(table: LeaderboardTable) -> list[Column]:
    """Return the column of the mean over the standard conditions, if any row has that mean."""

    def mean(row: LeaderboardRow) -> Cell:
        return _estimate(row.standard.top1) if row.standard else Cell()

    column = Column("Standard mean", mean, "Mean top-1 over the standard test conditions")
    return [column] if any(row.standard for row in table.rows) else []


def cells_of(table: LeaderboardTable, columns: Sequence[Column], row: LeaderboardRow) -> list[Cell]:
    """Return a row's cell in each column. The control leaves the search's columns blank."""
    blank = SEARCH_COLUMNS if row is table.control else []
    return [Cell() if column in blank else column.cell(row) for column in columns]


def _compute(row: LeaderboardRow) -> Cell:
    return Cell(duration(row.cost.seconds), row.cost.seconds)


def _estimate(estimate: Estimate) -> Cell:
    return Cell(percent(estimate.mean), estimate.mean, estimate)


def _score(score: float | None, text: Callable[[float], str] = percent) -> Cell:
    return Cell() if score is None else Cell(text(score), score)


def _count(number: int) -> Cell:
    return Cell(f"{number:,}", number)


SEARCH_COLUMNS = [
    Column("Seeds", lambda row: _count(row.seeds), "Averaged for each sample"),
    Column("Trials", lambda row: _count(row.cost.trials), "In the whole search"),
    Column("Compute", _compute, "Of the whole search, features included", ascending=True),
    Column("Refit", lambda row: Cell(row.refit), "Fitted again on training plus validation"),
]
