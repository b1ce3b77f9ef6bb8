"""The `data` commands. Each imports what it needs when it runs, so that help is instant."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from writerid_bench.cli.options import (
    Overrides,
    UnusedWorkspace,
    WorkspaceOption,
)
from writerid_bench.files import DEFAULT_WORKSPACE

data = typer.Typer(
    name="data",
    help="Check, split and locate datasets.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

SweepArgument = Annotated[
    str, typer.Argument(metavar="SWEEP", help="A sweep file, a ready sweep or a named benchmark.")
]
FormatOption = Annotated[Literal["table", "json"], typer.Option(help="The output.")]


@data.command()
def check(
    sweep: SweepArgument,
    format: FormatOption = "table",
    sheet: Annotated[
        Path | None,
        typer.Option(metavar="PNG", help="The contact sheet. Default: in the workspace."),
    ] = None,
    overrides: Overrides = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Describe a sweep's data and split, and list what is left out."""
    from writerid_bench.cli.data.check import check_data
    from writerid_bench.cli.data.source import open_data

    check_data(*open_data(sweep, overrides or [], workspace), format, sheet)


@data.command()
def split(
    sweep: SweepArgument,
    overrides: Overrides = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Print the folds as CSV, which loads back as a `given` split."""
    from writerid_bench.cli.data.source import open_data
    from writerid_bench.cli.data.split import print_split

    print_split(*open_data(sweep, overrides or [], workspace))


@data.command()
def locate(
    name: Annotated[str | None, typer.Argument(help="Such as iam, for ${IAM} in a path.")] = None,
    folder: Annotated[Path | None, typer.Argument(help="Where the dataset lies.")] = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Say once where a dataset lies. Without arguments, list the saved places."""
    from writerid_bench.cli.data.places import locate_dataset

    locate_dataset(name, folder)


@data.command()
def benchmarks(
    format: FormatOption = "table", workspace: UnusedWorkspace = DEFAULT_WORKSPACE
) -> None:
    """List the named benchmarks, with their sources, terms and published figures."""
    from writerid_bench.cli.data.benchmarks import print_benchmarks

    print_benchmarks(format)
