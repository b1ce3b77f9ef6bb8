"""The commands `data split`, `data locate` and `data benchmarks`."""

import json
import os
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from writerid_bench.cli.options import Overrides, TableOrJson, UnusedWorkspace, WorkspaceOption
from writerid_bench.cli.output import print_csv, print_json, print_message, print_table
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE, expanded_path
from writerid_bench.reports.formatting import fine_percent

if TYPE_CHECKING:
    from writerid_bench.config.sweep_file import Sweep
    from writerid_bench.workspace.workspace import Workspace

SweepArgument = Annotated[
    str,
    typer.Argument(
        metavar="SWEEP", help="A sweep file, or the name of a ready sweep or a named benchmark."
    ),
]
LOCATE_EXAMPLE = "`writerid-bench data locate iam ~/data/iam`"


def split(
    sweep: SweepArgument,
    overrides: Overrides = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Print a sweep's folds as CSV.

    To reuse the folds, save them and set `protocol: {split: given, file: FILE}` in a sweep file.
    """
    from writerid_bench.data.manifest import LABELS
    from writerid_bench.data.samples import Part
    from writerid_bench.protocols.benchmark import load_benchmark
    from writerid_bench.workspace.locks import using

    loaded, opened = open_sweep(sweep, overrides or [], workspace)
    if loaded.protocol.test_dataset:
        raise InputError(
            "A given split is of one dataset, so this one could not be loaded back. "
            "`writerid-bench data check` describes it."
        )
    if loaded.shots_grid:
        raise InputError(
            "Each point of protocol.shots has its own training parts. Choose one, as in "
            f"--set protocol.shots={loaded.shots_grid[0]}."
        )
    with using(opened):
        benchmark = load_benchmark(loaded.dataset, loaded.protocol, opened.images, loaded.benchmark)
    dataset, folds = benchmark.dataset, benchmark.split.folds
    columns = [f"fold_{number}" for number in range(len(folds))]
    rows = [
        dict(zip(LABELS, (each.name, each.writer, each.page, each.text), strict=True))
        | dict.fromkeys(columns)
        for each in dataset.samples
    ]
    for column, fold in zip(columns, folds, strict=True):
        for part in get_args(Part):
            for row in fold.with_strangers(part).tolist():
                rows[row][column] = part
    print_csv([*LABELS, *columns], rows)

    unused = sum(not any(row[column] for column in columns) for row in rows)
    counts = f"{unused:,} in no fold; {len(dataset.skipped):,} unusable images have no row"
    print_message(f"{benchmark.name}: {len(rows):,} samples, {counts}")
    if benchmark.split.strangers:
        print_message("To load it back with its strangers, set protocol.strangers: untrained.")


def locate(
    name: Annotated[
        str | None, typer.Argument(help="The dataset's name. For example, iam defines ${IAM}.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Argument(help="The folder that holds the dataset.")
    ] = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Save a dataset's location for sweep files to use.

    Without arguments, the command lists the saved locations.
    """
    from writerid_bench.data.locations import locations_file, save_location, saved_locations

    if name is not None:
        if folder is None:
            raise InputError(f"Give the folder after the name, as in {LOCATE_EXAMPLE}.")
        save_location(name, folder)
        print(f"Saved in {locations_file()}", file=sys.stderr)
    if saved := saved_locations():
        rows = [[f"${{{key}}}", path, _status(key, path)] for key, path in sorted(saved.items())]
        print_table(["variable", "folder", "note"], rows)
    else:
        print(f"No place is saved. Add one, as in {LOCATE_EXAMPLE}.", file=sys.stderr)


def _status(variable: str, path: str) -> str:
    if exported := os.environ.get(variable):
        return f"the environment's {exported} is used instead"
    return "" if Path(path).exists() else "missing"


def benchmarks(
    format: TableOrJson = "table", workspace: UnusedWorkspace = DEFAULT_WORKSPACE
) -> None:
    """List the named benchmarks.

    Each is shown with where to get its data, its terms of use and its published accuracies.
    """
    from writerid_bench.protocols.benchmark import named_benchmarks

    named = named_benchmarks().values()
    if format == "json":
        print_json([each.model_dump() for each in named])
        return
    for each in named:
        counts = each.whole.model_dump(exclude_none=True)
        facts = {
            "source": each.source,
            "terms": each.terms,
            "dataset": json.dumps(each.dataset),
            "protocol": json.dumps(each.protocol),
            "whole copy": ", ".join(f"{count:,} {noun}" for noun, count in counts.items())
            or "unconfirmed",
        }
        print(f"{each.name}: {each.about}")
        for title, fact in facts.items():
            print(f"  {title}: {fact}")
        for origin, figures in groupby(each.published, lambda f: f"{f.source} ({f.protocol})"):
            print(f"  published top-1: {origin}")
            for figure in figures:
                print(f"    {fine_percent(figure.top1)}  {figure.method}")
        print()


def open_sweep(name: str, overrides: Sequence[str], root: Path) -> tuple["Sweep", "Workspace"]:
    """Load the sweep or named benchmark that a `data` command names, and create the workspace."""
    from writerid_bench.config.loading import find_sweep, load_sweep
    from writerid_bench.protocols.benchmark import named_benchmarks
    from writerid_bench.workspace.workspace import Workspace

    if name in named_benchmarks() and not expanded_path(name).is_file():
        sweep = _sweep_of_benchmark(name, overrides)
    else:
        try:
            path = find_sweep(name)
        except InputError as error:
            names = ", ".join(named_benchmarks())
            raise InputError(f"{error} Named benchmarks: {names}.") from error
        sweep = load_sweep(path, overrides)
    workspace = Workspace(root)
    sweep.refuse_to_write(workspace.root, "--workspace")
    workspace.create()
    return sweep, workspace


def _sweep_of_benchmark(name: str, overrides: Sequence[str]) -> "Sweep":
    """Return a sweep that runs only the control on a named benchmark."""
    from pydantic import ValidationError

    from writerid_bench.config.sweep_file import Sweep
    from writerid_bench.config.validation_errors import validation_messages
    from writerid_bench.methods.pen_and_paper import PenAndPaper

    if overrides:
        raise InputError(
            f"--set {overrides[0]}: the benchmark {name} would not be itself with other settings. "
            "Copy its dataset and protocol from `writerid-bench data benchmarks` to a sweep file."
        )
    given = {"name": name, "benchmark": name, "methods": [{"method": PenAndPaper.name}]}
    try:
        return Sweep.model_validate(given)
    except ValidationError as error:
        raise InputError(
            f"{name}: {'; '.join(validation_messages(error, given).values())}"
        ) from None
