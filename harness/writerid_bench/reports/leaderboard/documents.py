"""The leaderboard's tables as JSON, CSV, Markdown and LaTeX.

These files hold no date, so equal results give equal bytes.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from writerid_bench.evaluation.open_set import OPEN_SET_SCORES, RATES, open_set_scores
from writerid_bench.evaluation.statistics import Estimate
from writerid_bench.reports.formatting import for_latex, for_markdown, percent
from writerid_bench.reports.leaderboard import wording
from writerid_bench.reports.leaderboard.columns import (
    RETRIEVAL_SCORES,
    Column,
    cells_of,
    columns_of,
    condition_columns,
)
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.spreadsheets import write_csv
from writerid_bench.stored import FORMAT

Fields = dict[str, Any]
Sections = list[list[list[str]]]
"""The text of a table, by section, line and column. LaTeX draws a rule between sections."""

# These are listed one by one, since a benchmark's record also names paths, samples and writers.
PUBLIC_FIELDS = {
    *("key", "name", "dataset", "fingerprint", "split", "folds", "pages", "retrieval"),
    *("chance", "samples", "writers", "shortfall", "published", "strangers"),
}

MAX_LATEX_ROWS = 30
LATEX_PREAMBLE = r"""% For \input. It needs no package, and looks best with booktabs and graphicx.
% Other scripts print as code points, unless you first define \nonlatin{text}{code points}.
\providecommand{\nonlatin}[2]{[#2]}
\providecommand{\toprule}{\hline}
\providecommand{\midrule}{\hline}
\providecommand{\bottomrule}{\hline}
\providecommand{\fitwidth}[1]{\sbox0{#1}\ifdim\wd0>\linewidth
  \ifdefined\resizebox\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\else\usebox0\fi}
"""


def as_json(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.json`: each benchmark's entries, by fold, warp and condition."""
    benchmarks = [
        table.benchmark.model_dump(include=PUBLIC_FIELDS)
        | {
            "images_left_out": len(table.benchmark.skipped),
            "writers_left_out": len(table.benchmark.left_out),
            "ranked_under": table.warp,
            "entries": [_json_fields(table, row) for row in table.rows],
            "control": table.control and _json_fields(table, table.control),
        }
        for table in tables
    ]
    return to_json({"format": FORMAT, "benchmarks": benchmarks}, indent=1).decode() + "\n"


def as_csv(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.csv`: a line for each entry, for each control and for chance."""
    lines = [line for table in tables for line in _csv_lines(table)]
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
    fields |= _interval_fields("top1", scores.top1 if scores else None)
    fields |= _interval_fields("top5", scores.top5 if scores else None)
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
        **(_open_set_fields(row) if table.benchmark.strangers else {}),
    }


def _open_set_fields(row: LeaderboardRow) -> Fields:
    fields: Fields = {name: row.open_set.get(name) for name in OPEN_SET_SCORES}
    for rate in RATES:
        fields |= _interval_fields(
            f"named_at_{rate}", row.scores.named.get(rate) if row.scores else None
        )
    return fields


def _interval_fields(name: str, it: Estimate | None) -> Fields:
    return {name: it and it.mean, f"{name}_low": it and it.low, f"{name}_high": it and it.high}


def _standard_fields(table: LeaderboardTable, row: LeaderboardRow) -> Fields:
    """Return a row's mean over the standard conditions, and its place when ranked by that."""
    rows = table.by_conditions.rows if table.by_conditions and row.standard else []
    placed = next((each for each in rows if each.entry is row.entry), None)
    return _interval_fields("standard_top1", row.standard.top1 if row.standard else None) | {
        "standard_rank": placed and placed.rank,
        "standard_tied_with_leader": placed and placed.tied,
    }


def _json_fields(table: LeaderboardTable, row: LeaderboardRow) -> Fields:
    return _flat_fields(table, row) | {
        "folds": [
            {"fold": fold, **vars(scores), "n": scores.n // row.seeds, "winner": row.winners[fold]}
            | open_set_scores(row.fold_results.folds[fold])
            for fold, scores in row.accuracy_by_fold.items()
        ],
        "by_warp": [
            {"test_warp": warp, "strength": warp.strength, "top1": top1}
            for warp, top1 in row.top1_by_warp.items()
        ],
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
            # A spreadsheet would read 30/5 as a date.
            "test_warp": f"warp {row.warp}" if row.warp.alpha else "none",
            **{f"top1_fold_{fold}": scores.top1 for fold, scores in row.accuracy_by_fold.items()},
            **{f"top1_warp_{warp}": top1 for warp, top1 in row.top1_by_warp.items()},
            **(_standard_fields(table, row) if row.standard else {}),
            **{f"top1_condition_{each}": top1 for each, top1 in row.top1_by_condition.items()},
        }
    yield benchmark | {"kind": "chance", "top1": table.benchmark.chance}


def as_markdown(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.md`: a section for each benchmark, with scores in percent."""
    blocks = ["# Writer identification leaderboard", for_markdown(wording.SCORES_NOTE)]
    for table in tables:
        blocks += [f"## {for_markdown(table.benchmark.name)}", for_markdown(wording.summary(table))]
        blocks += [f"**{for_markdown(caveat)}**" for caveat in wording.caveats(table)]
        blocks.append(_markdown_table(*_ranking(table, columns_of(table), table.rows)))
        blocks += map(for_markdown, wording.further_notes(table))
        if second := table.by_conditions:
            blocks += [f"### {wording.CONDITIONS_TITLE}", for_markdown(wording.CONDITIONS_NOTE)]
            blocks.append(_markdown_table(*_ranking(second, condition_columns(table), second.rows)))
        if table.benchmark.published:
            blocks += [wording.PUBLISHED_NOTE, _markdown_table(_published(table), "lrll")]
    return "\n\n".join(blocks) + "\n"


def as_latex(tables: Sequence[LeaderboardTable]) -> str:
    """Return `leaderboard.tex`: each benchmark's leading rows, as a table for a paper."""
    blocks = [LATEX_PREAMBLE]
    for table in tables:
        columns = [each for each in columns_of(table) if each.in_latex]
        name = table.benchmark.name
        notes = [wording.summary(table), *wording.caveats(table), wording.scores_note(table)]
        blocks.append(_latex_ranking(name, notes, table, columns))
        if second := table.by_conditions:
            caption, notes = f"{wording.CONDITIONS_TITLE}: {name}", [wording.CONDITIONS_NOTE]
            blocks.append(_latex_ranking(caption, notes, second, condition_columns(table)))
        if table.benchmark.published:
            caption, note = f"Published figures beside {name}", wording.PUBLISHED_NOTE
            blocks.append(_latex_table(caption, note, _published(table), "lrp{12em}p{16em}"))
    return "\n".join(blocks)


def _latex_ranking(
    caption: str, notes: list[str], table: LeaderboardTable, columns: Sequence[Column]
) -> str:
    if len(shown := table.rows[:MAX_LATEX_ROWS]) < len(table.rows):
        notes = [f"The first {len(shown)} of {len(table.rows):,} entries.", *notes]
    return _latex_table(caption, " ".join(notes), *_ranking(table, columns, shown))


def _ranking(
    table: LeaderboardTable, columns: Sequence[Column], rows: Iterable[LeaderboardRow]
) -> tuple[Sections, str]:
    """Return the headings, the entries and the baselines, and each column's alignment."""
    headings = ["Rank", "Entry", *(column.heading for column in columns)]
    entries = [
        [
            wording.rank_text(row),
            f"{row.name} ({'; '.join(row.notes)})" if row.notes else row.name,
            *map(str, cells_of(table, columns, row)),
        ]
        for row in rows
    ]
    baselines = [["", "Chance", percent(table.benchmark.chance), *[""] * (len(columns) - 1)]]
    if control := table.control:
        baselines.insert(0, ["", wording.CONTROL, *map(str, cells_of(table, columns, control))])
    return [[headings], entries, baselines], "ll" + "r" * len(columns)


def _published(table: LeaderboardTable) -> Sections:
    figures = table.benchmark.published
    lines = [[each.method, f"{100 * each.top1:g}", each.source, each.protocol] for each in figures]
    return [[["Published method", "Top-1", "Source", "Protocol"]], lines]


def _markdown_table(sections: Sections, alignments: str) -> str:
    cells = [list(map(for_markdown, line)) for lines in sections for line in lines]
    cells.insert(1, ["---:" if alignment == "r" else "---" for alignment in alignments])
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _latex_table(caption: str, note: str, sections: Sections, alignments: str) -> str:
    body = "\\midrule\n".join(
        "".join(" & ".join(map(for_latex, line)) + " \\\\\n" for line in lines)
        for lines in sections
    )
    return (
        f"\\begin{{table}}[htbp]\n\\centering\\small\n\\caption{{{for_latex(caption)}}}\n"
        f"\\smallskip\\fitwidth{{\\begin{{tabular}}{{{alignments}}}\n"
        f"\\toprule\n{body}\\bottomrule\n\\end{{tabular}}}}\n\n"
        f"\\smallskip\\parbox{{\\linewidth}}{{\\footnotesize {for_latex(note)}}}\n"
        "\\end{table}\n"
    )
