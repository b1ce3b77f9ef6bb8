"""The tables as JSON and CSV, with unrounded fractions. Equal results give equal bytes."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from writerid_bench.reports.leaderboard.columns import RETRIEVAL
from writerid_bench.reports.leaderboard.row import Row
from writerid_bench.reports.leaderboard.table import Table
from writerid_bench.results.stored import FORMAT
from writerid_bench.spreadsheets import write_csv

Fields = dict[str, Any]

# Named one by one: the record also holds local paths, and the names of samples and writers.
PUBLIC = {
    *("key", "name", "dataset", "fingerprint", "split", "folds", "pages", "retrieval"),
    *("chance", "samples", "writers", "shortfall", "published"),
}


def as_json(tables: Sequence[Table]) -> str:
    benchmarks = [
        table.benchmark.model_dump(include=PUBLIC)
        | {
            "images_left_out": len(table.benchmark.skipped),
            "writers_left_out": len(table.benchmark.left_out),
            "ranked_under": table.warp,
            "entries": [_nested(table, row) for row in table.rows],
            "control": table.control and _nested(table, table.control),
        }
        for table in tables
    ]
    return to_json({"format": FORMAT, "benchmarks": benchmarks}, indent=1).decode() + "\n"


def as_csv(tables: Sequence[Table]) -> str:
    lines = [line for table in tables for line in _lines(table)]
    # Without the byte order mark, Excel reads Arabic as Latin letters.
    (text := io.StringIO()).write("\N{BYTE ORDER MARK}")
    write_csv(text, list({field: None for line in lines for field in line}), lines)
    return text.getvalue()


def _flat(table: Table, row: Row) -> Fields:
    contender, control = row.contender, row is table.control
    fields: Fields = {
        "rank": row.rank,
        "sweep": contender.sweep,
        "entry": contender.entry.name,
        "method": contender.entry.method,
        "complete": row.standing.complete,
        "test_warp": row.warp,
    }
    scores = row.scores
    for top, it in (("top1", scores and scores.top1), ("top5", scores and scores.top5)):
        fields |= {top: it and it.mean, f"{top}_low": it and it.low, f"{top}_high": it and it.high}
    return fields | {
        "tied_with_leader": row.tied if row.rank else None,
        "p_against_leader": row.p,
        **{name: row.retrieval.get(name) for name in RETRIEVAL},
        "val_top1": row.validation,
        "seeds": row.seeds,
        **vars(contender.effort),
        "refit": row.refit,
        "current_code": row.current_code,
        "notes": "" if control else "; ".join(row.notes),
    }


def _nested(table: Table, row: Row) -> Fields:
    return _flat(table, row) | {
        "folds": [
            {"fold": fold, **vars(scores), "n": scores.n // row.seeds, "winner": row.winners[fold]}
            for fold, scores in row.folds.items()
        ],
        "by_warp": [
            {"test_warp": warp, "strength": warp.strength, "top1": top1}
            for warp, top1 in row.contender.by_warp.items()
        ],
    }


def _lines(table: Table) -> Iterator[Fields]:
    benchmark = {"benchmark": table.benchmark.name}
    for row in [*table.rows, table.control] if table.control else table.rows:
        yield {
            **benchmark,
            "kind": "control" if row is table.control else "entry",
            **_flat(table, row),
            # A spreadsheet would read 30/5 as a date.
            "test_warp": f"warp {row.warp}" if row.warp.alpha else "none",
            **{f"top1_fold_{fold}": scores.top1 for fold, scores in row.folds.items()},
            **{f"top1_warp_{warp}": top1 for warp, top1 in row.contender.by_warp.items()},
        }
    yield benchmark | {"kind": "chance", "top1": table.benchmark.chance}
