"""`results`."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from writerid_bench.cli.output import print_csv, print_json_rows, print_table, printable
from writerid_bench.evaluation.result_rows import (
    RESULT_FIELDS,
    SAMPLE_FIELDS,
    ResultRow,
    result_rows,
    sample_rows,
)
from writerid_bench.imaging.warp import Warp
from writerid_bench.reports.formatting import fine_percent
from writerid_bench.workspace.workspace import Workspace

HEADERS = ["id", "entry", "test warp", "fold", "seed", "top-1", "top-5", "validation", "", "params"]


def print_results(
    root: Path, format: str, *, samples: bool, everything: bool, controls: bool
) -> None:
    workspace = Workspace(root)
    workspace.require()
    results = result_rows(workspace, everything=everything, controls=controls)
    rows = sample_rows(workspace, results) if samples else results
    if format == "json":
        print_json_rows(rows)
    elif format == "csv":
        print_csv(SAMPLE_FIELDS if samples else RESULT_FIELDS, rows)
    elif samples:
        print_table(SAMPLE_FIELDS, ([cell or "" for cell in row.values()] for row in rows))
    else:
        for (sweep, benchmark), group in groupby(results, lambda r: (r["sweep"], r["benchmark"])):
            print(printable(f"{sweep or 'In no sweep,'} on {benchmark}\n"))
            _print_sweep(list(group))
            print()


def _print_sweep(rows: Sequence[ResultRow]) -> None:
    """Shows the parameters that differ within an entry."""
    values: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        for name, value in row["params"].items():
            values.setdefault((row["entry"], name), set()).add(_shown(value))
    print_table(
        HEADERS,
        (
            [
                *(row["id"][:8], row["entry"] or row["method"], Warp(**row["test_warp"])),
                *(row["fold"], row["seed"]),
                *(fine_percent(row[score]) for score in ("top1", "top5", "val_top1")),
                _marks(row),
                " ".join(
                    f"{name}={_shown(value)}"
                    for name, value in row["params"].items()
                    if len(values[row["entry"], name]) > 1
                ),
            ]
            for row in rows
        ),
    )


def _marks(row: ResultRow) -> str:
    marks = {"selected": row["selected"], "earlier code": not row["current_code"]}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
