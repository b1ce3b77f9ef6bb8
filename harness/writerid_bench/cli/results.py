"""The `results` command, which lists a workspace's results as a table, JSON or CSV."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from writerid_bench.cli.options import TableJsonOrCsv, WorkspaceOption
from writerid_bench.cli.output import print_csv, print_json_rows, print_line, print_table
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.reports.formatting import fine_percent

if TYPE_CHECKING:
    from writerid_bench.evaluation.result_rows import ResultRow


def results(
    format: TableJsonOrCsv = "table",
    samples: Annotated[bool, typer.Option("--samples", help="A row per test sample.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Add the results that no sweep lists any more.")
    ] = False,
    controls: Annotated[
        bool, typer.Option("--controls", help="Add the pen-and-paper control's results.")
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """List the results: a row per trial and test warp or condition."""
    from writerid_bench.evaluation.result_rows import (
        RESULT_FIELDS,
        SAMPLE_FIELDS,
        result_rows,
        sample_rows,
    )
    from writerid_bench.workspace.workspace import Workspace

    opened = Workspace(workspace)
    opened.require()
    found = result_rows(opened, everything=everything, controls=controls)
    rows = sample_rows(opened, found) if samples else found
    if format == "json":
        print_json_rows(rows)
    elif format == "csv":
        print_csv(SAMPLE_FIELDS if samples else RESULT_FIELDS, rows)
    elif samples:
        print_table(SAMPLE_FIELDS, ([cell or "" for cell in row.values()] for row in rows))
    else:
        for (sweep, benchmark), group in groupby(found, lambda r: (r["sweep"], r["benchmark"])):
            print_line(f"{sweep or 'In no sweep,'} on {benchmark}\n")
            _print_sweep(list(group))
            print()


def _print_sweep(rows: Sequence["ResultRow"]) -> None:
    """Print one sweep's results, with only the parameters that differ within an entry."""
    from writerid_bench.evaluation.open_set import OPEN_SET_SCORES
    from writerid_bench.imaging.warp import Warp

    values: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        for name, value in row["params"].items():
            values.setdefault((row["entry"], name), set()).add(_compact(value))
    conditions = any(row["condition"] for row in rows)
    open_set = {n: h for n, h in OPEN_SET_SCORES.items() if any(r[n] is not None for r in rows)}
    scores = {"top1": "top-1", "top5": "top-5", **open_set, "val_top1": "validation"}
    tested = ["test warp", *["condition"] * conditions]
    print_table(
        ["id", "entry", *tested, "fold", "seed", *scores.values(), "", "params"],
        (
            [
                *(row["id"][:8], row["entry"] or row["method"], Warp(**row["test_warp"])),
                *[row["condition"] or ""] * conditions,
                *(row["fold"], row["seed"]),
                *("" if row[score] is None else fine_percent(row[score]) for score in scores),
                _notes(row),
                " ".join(
                    f"{name}={_compact(value)}"
                    for name, value in row["params"].items()
                    if len(values[row["entry"], name]) > 1
                ),
            ]
            for row in rows
        ),
    )


def _notes(row: "ResultRow") -> str:
    notes = {"selected": row["selected"], "earlier code": not row["current_code"]}
    return ", ".join(note for note, applies in notes.items() if applies)


def _compact(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
