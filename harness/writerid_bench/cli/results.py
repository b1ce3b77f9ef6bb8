"""The `results` command, which lists a workspace's results as a table, JSON or CSV."""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from writerid_bench.cli.options import TableJsonOrCsv, WorkspaceOption
from writerid_bench.cli.output import (
    print_csv,
    print_json_rows,
    print_line,
    print_message,
    print_table,
)
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.reports.formatting import fine_percent

if TYPE_CHECKING:
    from writerid_bench.evaluation.result_rows import ResultRow

Columns = dict[str, Callable[["ResultRow"], object]]
"""The function that gives a row's cell, by the column's heading."""


def results(
    format: TableJsonOrCsv = "table",
    by: Annotated[
        Literal["result", "configuration"],
        typer.Option(
            help="Print a row for each result, or for each configuration with its folds and "
            "seeds pooled."
        ),
    ] = "result",
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=VALUE",
            help="Keep only the rows that match. The comparison may also be !=, <, <=, > or "
            ">=. Can be repeated.",
        ),
    ] = None,
    sort: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD",
            help="Sort by this field, or in descending order with -FIELD. Can be repeated.",
        ),
    ] = None,
    samples: Annotated[
        bool, typer.Option("--samples", help="Print a row for each test sample.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Include the results that are no longer in any sweep.")
    ] = False,
    controls: Annotated[
        bool,
        typer.Option(
            "--controls", help="Include the pen-and-paper control, which sees only grey levels."
        ),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """List the scores of every trial or configuration."""
    from writerid_bench.evaluation.result_rows import (
        RESULT_FIELDS,
        SAMPLE_FIELDS,
        result_rows,
        sample_rows,
    )
    from writerid_bench.reports.configuration_rows import CONFIGURATION_FIELDS, configuration_rows
    from writerid_bench.reports.result_query import query_rows
    from writerid_bench.workspace.workspace import Workspace

    if by == "configuration" and (samples or everything):
        raise InputError("--samples and --all list single results. Leave out --by configuration.")
    opened = Workspace(workspace)
    opened.require()
    if by == "configuration":
        fields, listed = CONFIGURATION_FIELDS, configuration_rows(opened, controls=controls)
    else:
        fields, listed = (
            RESULT_FIELDS,
            result_rows(opened, everything=everything, controls=controls),
        )
    found = query_rows(listed, fields, where or [], sort or [])
    if listed and not found:
        print_message(f"None of the {len(listed):,} rows passes --where. Scores are fractions.")
    rows = sample_rows(opened, found) if samples else found
    if format == "json":
        print_json_rows(rows)
    elif format == "csv":
        print_csv(SAMPLE_FIELDS if samples else fields, rows)
    elif samples:
        print_table(SAMPLE_FIELDS, ([cell or "" for cell in row.values()] for row in rows))
    else:
        _print_sweeps(found, listed, _result_columns if by == "result" else _configuration_columns)


def _print_sweeps(
    rows: Sequence["ResultRow"],
    unfiltered: Sequence["ResultRow"],
    columns_of: Callable[[Sequence["ResultRow"]], Columns],
) -> None:
    """Print a table for each sweep and benchmark, with the parameters that vary within an entry."""
    values: dict[tuple[str, str, str], set[str]] = {}
    for row in unfiltered:
        for name, value in row["params"].items():
            values.setdefault((row["sweep"], row["entry"], name), set()).add(_compact(value))

    def varied(row: "ResultRow") -> str:
        names = (
            name for name in row["params"] if len(values[row["sweep"], row["entry"], name]) > 1
        )
        return " ".join(f"{name}={_compact(row['params'][name])}" for name in names)

    groups: dict[tuple[str, str], list[ResultRow]] = {}
    for row in rows:
        groups.setdefault((row["sweep"], row["benchmark"]), []).append(row)
    for (sweep, benchmark), group in groups.items():
        print_line(f"{sweep or 'In no sweep,'} on {benchmark}\n")
        columns = columns_of(group) | {"": _notes, "params": varied}
        print_table(list(columns), ([cell(row) for cell in columns.values()] for row in group))
        print()


def _result_columns(rows: Sequence["ResultRow"]) -> Columns:
    return {
        "id": lambda row: row["id"][:8],
        **_tested_columns(rows),
        "fold": lambda row: row["fold"],
        "seed": lambda row: row["seed"],
        **_score_columns(rows),
    }


def _configuration_columns(rows: Sequence["ResultRow"]) -> Columns:
    return {
        **_tested_columns(rows),
        "folds": lambda row: row["folds"],
        "won": lambda row: row["folds_won"],
        "seeds": lambda row: row["seeds"],
        **_score_columns(rows),
    }


def _tested_columns(rows: Sequence["ResultRow"]) -> Columns:
    from writerid_bench.imaging.warp import Warp

    columns: Columns = {
        "entry": lambda row: row["entry"] or row["method"],
        "test warp": lambda row: Warp(**row["test_warp"]),
    }
    if any(row["condition"] for row in rows):
        columns["condition"] = lambda row: row["condition"] or ""
    return columns


def _score_columns(rows: Sequence["ResultRow"]) -> Columns:
    from writerid_bench.evaluation.open_set import OPEN_SET_SCORES

    def cell(name: str) -> Callable[["ResultRow"], str]:
        return lambda row: "" if row[name] is None else fine_percent(row[name])

    scores = {"top1": "top-1", "top1_seed_sd": "seed SD", "top5": "top-5", "map": "mAP"}
    return {
        heading: cell(name)
        for name, heading in (scores | OPEN_SET_SCORES).items()
        if any(row.get(name) is not None for row in rows)
    } | {"validation": cell("val_top1")}


def _notes(row: "ResultRow") -> str:
    notes = {
        "selected": row.get("selected"),
        "recommended": row.get("recommended"),
        "incomplete": row.get("complete") is False,
        "seed SD unmeasured": row.get("seeds_unmeasured"),
        "earlier code": not row["current_code"],
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _compact(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
