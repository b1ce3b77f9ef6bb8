"""The leaderboard's tables as JSON, CSV, Markdown and LaTeX.

The `leaderboard.*` files hold no date, so equal results give equal bytes.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import to_json

from writerid_bench.evaluation.open_set import OPEN_SET_SCORES, RATES, open_set_scores
from writerid_bench.evaluation.statistics import Estimate
from writerid_bench.reports.formatting import for_markdown, percent
from writerid_bench.reports.leaderboard import wording
from writerid_bench.reports.leaderboard.columns import (
    RETRIEVAL_SCORES,
    Column,
    cells_of,
    columns_of,
    condition_columns,
)
from writerid_bench.reports.leaderboard.history import History
from writerid_bench.reports.leaderboard.latex import latex_tables
from writerid_bench.reports.leaderboard.privacy import without_paths
from writerid_bench.reports.leaderboard.provenance import provenance_of
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.reports.leaderboard.text_table import (
    Cell,
    Heading,
    TextTable,
    markdown_table,
)
from writerid_bench.reports.leaderboard.verdict import verdict_of
from writerid_bench.spreadsheets import write_csv
from writerid_bench.stored import FORMAT

Fields = dict[str, Any]

# These are listed one by one, since a benchmark's record also names paths, samples and writers.
PUBLIC_FIELDS = {
    *("key", "name", "dataset", "fingerprint", "split", "folds", "pages", "retrieval"),
    *("chance", "samples", "writers", "shortfall", "published", "strangers"),
}

MAX_LATEX_ROWS = 30


def as_json(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.json`: each benchmark's entries, by fold, warp and condition."""
    benchmarks = [
        table.benchmark.model_dump(include=PUBLIC_FIELDS)
        | {
            "title": table.title,
            "shots": table.benchmark.shots,
            "verdict": str(verdict_of(table)),
            "n_test": table.tested and table.tested[0],
            "writers_tested": table.tested and table.tested[1],
            "images_left_out": len(table.benchmark.skipped),
            "writers_left_out": len(table.benchmark.left_out),
            "ranked_under": table.warp,
            "entries": [_json_fields(table, row) for row in table.rows],
            "control": table.control and _json_fields(table, table.control),
            "sweeps": provenance_of(table),
        }
        for table in tables
    ]
    return to_json({"format": FORMAT, "benchmarks": benchmarks}, indent=1).decode() + "\n"


def as_csv(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.csv`: a line for each entry, for each control and for chance."""
    return _csv([line for table in tables for line in _csv_lines(table)])


def history_as_csv(history: History) -> str:
    """Return `history.csv`: a line for each score and day."""
    fields = ["benchmark", "sweep", "entry", "tested_under", "day", "top1"]
    lines = [
        [each.benchmark, key.sweep, key.entry, wording.warp_text(key.warp), day, top1]
        for each in history.series
        for key in [each.identity]
        for day, top1 in sorted(each.nights.items())
    ]
    return _csv([dict(zip(fields, line, strict=True)) for line in lines])


def _csv(lines: Sequence[Fields]) -> str:
    # Without the byte order mark, Excel reads Arabic as Latin letters.
    (text := io.StringIO()).write("\N{BYTE ORDER MARK}")
    write_csv(text, list({field: None for line in lines for field in line}), lines)
    return text.getvalue()


def _flat_fields(table: LeaderboardTable, row: LeaderboardRow) -> Fields:
    fields: Fields = {
        "rank": row.rank,
        "sweep": row.sweep,
        "entry": row.entry.name,
        "method": row.entry.method,
        "complete": row.fold_results.complete,
        "test_warp": row.warp,
    }
    scores = row.scores
    fields |= interval_fields("top1", scores.top1 if scores else None)
    fields |= interval_fields("top5", scores.top5 if scores else None)
    return fields | {
        "tied_with_leader": row.tied if row.rank else None,
        "p_against_leader": row.p,
        **{name: row.retrieval.get(name) for name in RETRIEVAL_SCORES},
        "val_top1": row.validation,
        "seeds": row.seeds,
        **vars(row.cost),
        "refit": row.refit,
        "current_code": row.current_code,
        "notes": "" if row is table.control else "; ".join(row.notes),
        "below_control": row.below_control,
        "top1_seed_sd": scores and scores.tally.seed_sd,
        "seeds_unmeasured": scores and scores.tally.seeds_unmeasured,
        **(_open_set_fields(row) if table.benchmark.strangers else {}),
    }


def _open_set_fields(row: LeaderboardRow) -> Fields:
    fields: Fields = {name: row.open_set.get(name) for name in OPEN_SET_SCORES}
    for rate in RATES:
        fields |= interval_fields(
            f"named_at_{rate}", row.scores.named.get(rate) if row.scores else None
        )
    return fields


def interval_fields(name: str, it: Estimate | None) -> Fields:
    """Return an estimate as the fields `name`, `name_low` and `name_high`."""
    return {name: it and it.mean, f"{name}_low": it and it.low, f"{name}_high": it and it.high}


def _standard_fields(table: LeaderboardTable, row: LeaderboardRow) -> Fields:
    """Return a row's mean over the standard conditions, and its place when ranked by that."""
    rows = table.by_conditions.rows if table.by_conditions and row.standard else []
    placed = next((each for each in rows if each.entry is row.entry), None)
    return interval_fields("standard_top1", row.standard.top1 if row.standard else None) | {
        "standard_rank": placed and placed.rank,
        "standard_tied_with_leader": placed and placed.tied,
    }


def _json_fields(table: LeaderboardTable, row: LeaderboardRow) -> Fields:
    return _flat_fields(table, row) | {
        "top1_by_seed": row.scores and row.scores.tally.by_seed,
        "folds": [
            {"fold": fold, **vars(scores), "n": scores.n // row.seeds, "winner": row.winners[fold]}
            | open_set_scores(row.fold_results.folds[fold])
            | {"params": without_paths(row.fold_results.folds[fold][0].info.params)}
            for fold, scores in row.accuracy_by_fold.items()
        ],
        "by_warp": [
            {"test_warp": warp, "strength": warp.strength, "top1": top1}
            for warp, top1 in row.top1_by_warp.items()
        ],
        "by_length": {f"{at}": each for at, each in row.accuracy_by_length.items()},
        "by_topics": row.top1_by_topics,
        "by_backbone": row.top1_by_backbone,
        **_standard_fields(table, row),
        "by_condition": [
            {"condition": str(each), "capture": each.capture, "top1": row.top1_by_condition[each]}
            for each in table.conditions
            if each in row.top1_by_condition
        ],
    }


def _csv_lines(table: LeaderboardTable) -> Iterator[Fields]:
    benchmark = {"benchmark": table.benchmark.name}
    for row in [*table.rows, table.control] if table.control else table.rows:
        yield {
            **benchmark,
            "kind": "control" if row is table.control else "entry",
            **_flat_fields(table, row),
            "test_warp": wording.warp_text(str(row.warp)),
            "shots": table.benchmark.shots,
            **{f"top1_fold_{fold}": scores.top1 for fold, scores in row.accuracy_by_fold.items()},
            **{f"top1_warp_{warp}": top1 for warp, top1 in row.top1_by_warp.items()},
            **(_standard_fields(table, row) if row.standard else {}),
            **{f"top1_condition_{each}": top1 for each, top1 in row.top1_by_condition.items()},
            **{f"top1_length_{at}": each.top1 for at, each in row.accuracy_by_length.items()},
            **{f"n_length_{at}": each.n for at, each in row.accuracy_by_length.items()},
            **{f"top1_topics_{topics}": top1 for topics, top1 in row.top1_by_topics.items()},
            **{f"top1_backbone_{name}": top1 for name, top1 in row.top1_by_backbone.items()},
        }
    yield benchmark | {"kind": "chance", "top1": table.benchmark.chance}


def as_markdown(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.md`: a section for each benchmark, with scores in percent."""
    blocks = ["# Writer identification leaderboard", for_markdown(wording.SCORES_NOTE)]
    for table in tables:
        blocks.append(f"## {for_markdown(wording.heading(table))}")
        blocks.append(for_markdown(f"{wording.summary(table)} {wording.full_name(table)}"))
        blocks += [f"**{for_markdown(caveat)}**" for caveat in wording.caveats(table)]
        blocks += _markdown_ranking(table, columns_of(table))
        blocks += map(for_markdown, wording.further_notes(table))
        if second := table.by_conditions:
            blocks += [f"### {wording.CONDITIONS_TITLE}", for_markdown(wording.CONDITIONS_NOTE)]
            blocks += _markdown_ranking(second, condition_columns(table))
        if table.benchmark.published:
            blocks += [wording.PUBLISHED_NOTE, markdown_table(_published(table))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def as_latex(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.tex`: each benchmark's leading rows, as tables that fit a page."""
    texts = []
    for table in tables:
        columns = [each for each in columns_of(table) if each.in_latex]
        title = wording.heading(table)
        notes = [wording.summary(table), *wording.caveats(table), wording.scores_note(table)]
        texts.append(_latex_ranking(title, [*notes, wording.full_name(table)], table, columns))
        if second := table.by_conditions:
            caption, notes = f"{wording.CONDITIONS_TITLE}: {title}", [wording.CONDITIONS_NOTE]
            texts.append(_latex_ranking(caption, notes, second, condition_columns(table)))
        if table.benchmark.published:
            caption = f"Published figures beside {title}"
            texts.append(replace(_published(table), caption=caption, note=wording.PUBLISHED_NOTE))
    return latex_tables(texts)


def _markdown_ranking(table: LeaderboardTable, columns: Sequence[Column]) -> list[str]:
    verdict = for_markdown(str(verdict_of(table)))
    return [verdict, markdown_table(_ranking(table, columns, table.rows))]


def _latex_ranking(
    caption: str, notes: list[str], table: LeaderboardTable, columns: Sequence[Column]
) -> TextTable:
    if len(shown := table.rows[:MAX_LATEX_ROWS]) < len(table.rows):
        notes = [f"The first {len(shown)} of {len(table.rows):,} entries.", *notes]
    note = " ".join([str(verdict_of(table)), *notes]).strip()
    return replace(_ranking(table, columns, shown), caption=caption, note=note)


def _ranking(
    table: LeaderboardTable, columns: Sequence[Column], rows: Iterable[LeaderboardRow]
) -> TextTable:
    """Return the given rows, and then the control and chance."""

    def line(rank: str, name: str, cells: Sequence[Cell], notes: str = "") -> list[Cell]:
        named = Cell(f"{name} ({notes})" if notes else name, brief=name)
        return [Cell(rank), named, *cells, *[Cell()] * (len(columns) - len(cells))]

    entries = []
    for row in rows:
        rank, notes = wording.rank_text(table, row), wording.row_notes(table, row)
        entries.append(line(rank, row.name, cells_of(table, columns, row), notes))
    baselines = [line("", "Chance", [Cell(percent(table.benchmark.chance))])]
    if control := table.control:
        baselines.insert(0, line("", wording.CONTROL, cells_of(table, columns, control)))
    names = [Heading(text, words=True) for text in ("Rank", "Entry")]
    return TextTable(names + [Heading(it.heading) for it in columns], [entries, baselines], names=2)


def _published(table: LeaderboardTable) -> TextTable:
    headings = [Heading("Published method", words=True), Heading("Top-1")]
    headings += [Heading("Source", words=True), Heading("Protocol", words=True)]
    lines = [
        list(map(Cell, [each.method, f"{100 * each.top1:g}", each.source, each.protocol]))
        for each in table.benchmark.published
    ]
    return TextTable(headings, [lines])
