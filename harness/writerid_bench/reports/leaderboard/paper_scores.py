"""Choosing the entries, benchmarks and scores of a table for a paper."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from writerid_bench.errors import InputError, suggestion
from writerid_bench.evaluation.metrics import FURTHER_SCORES, further_scores
from writerid_bench.evaluation.open_set import OPEN_SET_SCORES, RATES
from writerid_bench.evaluation.selection import SweepEntry
from writerid_bench.evaluation.statistics import Tally
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable

SCORES = {
    **{"top1": "Top-1", "top5": "Top-5", **FURTHER_SCORES},
    **{"balanced_top1": "Top-1 by writer", "page_top1": "Top-1 by page"},
    **{name: heading.capitalize() for name, heading in OPEN_SET_SCORES.items()},
}
"""The heading of each score that a table can show, by its field name in `results`."""
NAMED_RATES = {f"named_at_{rate}": rate for rate in RATES}


@dataclass(frozen=True)
class Score:
    """An entry's score over all folds, with its hits by writer if it is an accuracy."""

    value: float
    tally: Tally | None = None


@dataclass(frozen=True)
class ScoreColumn:
    """One score under one test warp or condition."""

    name: str
    under: str
    scores: dict[str, Score]
    """The score of each chosen entry that has finished, by the name that it was chosen by."""


@dataclass(frozen=True)
class ChosenBenchmark:
    """A benchmark on which some chosen entry has a score."""

    table: LeaderboardTable
    rows: dict[str, LeaderboardRow]
    columns: list[ScoreColumn]


@dataclass(frozen=True)
class Choice:
    """What a table is to show, in order. Whatever is left empty has a default."""

    entries: Sequence[str] = ()
    """Each is `entry` or `sweep/entry`, with any `@shots`. Default: every entry."""
    sweeps: Sequence[str] = ()
    """The sweeps whose benchmarks stand side by side. Default: all."""
    scores: Sequence[str] = ()
    """Default: top-1, and mAP where there is one."""
    under: Sequence[str] = ()
    """Test warps, conditions or `standard`. Default: what the leaderboard ranks under."""


def choose(
    tables: Sequence[LeaderboardTable], choice: Choice
) -> tuple[list[str], list[ChosenBenchmark]]:
    """Return the entries' names and the benchmarks, or raise an InputError for a wrong name."""
    offered = _rows_on_offer(tables, choice.sweeps)
    everyone = [row for _, rows in offered for row in rows]
    entries = list(dict.fromkeys(choice.entries)) or _every_entry(offered)
    _refuse_unknown("entry", entries, {name for row in everyone for name in _names_of(row)})
    _refuse_unknown("score", choice.scores, set(SCORES))
    tested = {name for row in everyone for name in row.results_by_name}
    _refuse_unknown("test warp or condition", choice.under, tested)

    chosen = []
    for table, rows in offered:
        found = {name: row for name in entries if (row := _row_named(name, rows, table))}
        if columns := list(_columns(table, found, choice)):
            chosen.append(ChosenBenchmark(table, found, columns))
    columns = [column for each in chosen for column in each.columns]
    shown = {it for each in columns for it in (each.name, each.under)}
    missing = [it for it in (*choice.scores, *choice.under) if it not in shown]
    if missing or not columns:
        what = f"score for '{missing[0]}'" if missing else "score"
        raise InputError(
            f"None of these entries has a {what} over all folds. Run their sweeps to the end, "
            "or choose other entries, --score or --under."
        )
    return entries, chosen


_Offer = tuple[LeaderboardTable, list[LeaderboardRow]]


def _rows_on_offer(tables: Sequence[LeaderboardTable], sweeps: Sequence[str]) -> list[_Offer]:
    """Return the named sweeps' tables in the sweeps' order, each with those sweeps' rows."""
    known = {name for table in tables for row in table.rows for name in _sweeps_of(row)}
    _refuse_unknown("sweep", sweeps, known)
    placed = []
    for table in tables:
        if rows := [row for row in table.rows if not sweeps or _sweeps_of(row) & {*sweeps}]:
            own = {name for row in rows for name in _sweeps_of(row)}
            place = next((at for at, name in enumerate(sweeps) if name in own), 0)
            placed.append((place, (table, [*rows, table.control] if table.control else rows)))
    return [offer for _, offer in sorted(placed, key=lambda each: each[0])]


def _every_entry(offered: Sequence[_Offer]) -> list[str]:
    """Return the entries in their sweeps' order, with `sweep/` where a benchmark has two alike."""
    names: dict[str, None] = {}
    for _, rows in offered:
        own = [row for row in rows if row.entry is not row.board.record.control]
        alike = Counter(row.entry.name for row in own)
        boards = {row.board for row in own}
        places = {id(it): at for board in boards for at, it in enumerate(board.record.entries)}
        for row in sorted(own, key=lambda row: (row.sweep, places[id(row.entry)])):
            names[row.series_key.name if alike[row.entry.name] > 1 else row.entry.name] = None
    return list(names)


def _sweeps_of(row: LeaderboardRow) -> set[str]:
    """Return the name of a row's sweep, and of the learning curve that the sweep is a point of."""
    return {row.sweep, row.board.record.sweep}


def _names_of(row: LeaderboardRow) -> set[str]:
    found = SweepEntry(row.board.workspace, row.board.record, row.entry)
    return {found.name, *found.other_names}


def _row_named(
    name: str, rows: Sequence[LeaderboardRow], table: LeaderboardTable
) -> LeaderboardRow | None:
    found = [row for row in rows if name in _names_of(row)]
    if len(entries := [row for row in found if row is not table.control]) > 1:
        listed = "".join(f"\n  {row.series_key.name}" for row in entries)
        raise InputError(
            f"'{name}' names several entries on {table.benchmark.name}. Choose sweeps with "
            f"--sweep, or give one of:{listed}"
        )
    return found[0] if found else None


def _refuse_unknown(kind: str, names: Sequence[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no {kind} '{name}'. {suggestion(name, known)}")


def _columns(
    table: LeaderboardTable, rows: Mapping[str, LeaderboardRow], choice: Choice
) -> Iterator[ScoreColumn]:
    default = ["top1", "map"] if table.benchmark.retrieval else ["top1"]
    for under in dict.fromkeys(choice.under or [str(table.warp)]):
        for name in dict.fromkeys(choice.scores or default):
            scores = {
                key: it for key, row in rows.items() if (it := _score(table, row, under, name))
            }
            if scores:
                yield ScoreColumn(name, under, scores)


def _score(table: LeaderboardTable, row: LeaderboardRow, under: str, name: str) -> Score | None:
    found = row.results_by_name.get(under)
    if not (table.writers and found and found.complete):
        return None
    if name in ("top1", "top5"):
        tally = table.writers.tally(found.folds, top=1 if name == "top1" else 5)
        return Score(tally.accuracy, tally)
    if name in NAMED_RATES:
        named = table.writers.named(found.folds, NAMED_RATES[name])
        return Score(named.accuracy, named) if named else None
    value = further_scores(found.results).get(name)
    return None if value is None else Score(value)
