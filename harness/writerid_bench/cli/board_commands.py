"""`leaderboard`, `retire` and `compare`. Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from writerid_bench.cli.options import TrackingUri, WorkspaceOption
from writerid_bench.files import DEFAULT_WORKSPACE

board = typer.Typer(rich_markup_mode=None)


@board.command()
def leaderboard(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The site's folder. Default: leaderboard/ in the workspace."
        ),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit 1 if a sweep's last run failed, a score fell or an entry lost its results.",
        ),
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="SWEEP[/ENTRY]", help="Take its present scores as the baseline."),
    ] = None,
    tracking_uri: TrackingUri = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Write the leaderboard: a page, tables, and what moved."""
    from writerid_bench.cli.leaderboard import write_leaderboard

    failed = write_leaderboard(workspace, out, tracking_uri, accept or [])
    raise typer.Exit(int(failed and fail_on_regression))


@board.command()
def retire(
    sweep: Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep's name, or its file.")],
    tracking_uri: TrackingUri = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Take a sweep off the leaderboard. Its results stay."""
    from writerid_bench.cli.retire import retire_sweep

    retire_sweep(sweep, workspace, tracking_uri)


@board.command()
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="An entry, or sweep/entry.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another, on the same data and folds.")],
    test_warp: Annotated[
        str | None,
        typer.Option(
            metavar="ALPHA/SIGMA", help="Default: the weakest that both were tested under."
        ),
    ] = None,
    format: Annotated[Literal["table", "json"], typer.Option(help="The output.")] = "table",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Compare two entries on the same test samples."""
    from writerid_bench.cli.compare import print_comparison

    print_comparison(workspace, a, b, test_warp, format)
