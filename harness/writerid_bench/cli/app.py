"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import errno
import gc
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import Annotated, Literal

import typer

from writerid_bench import __version__
from writerid_bench.cli.board_commands import board
from writerid_bench.cli.data.commands import data
from writerid_bench.cli.model_commands import models
from writerid_bench.cli.options import (
    Overrides,
    TrackingUri,
    UnusedWorkspace,
    WorkspaceOption,
)
from writerid_bench.cli.streams import survive_closed_streams
from writerid_bench.errors import InputError, RunError
from writerid_bench.files import DEFAULT_WORKSPACE, access_explained

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(board)
app.add_typer(models)
app.add_typer(data)


RESUMES = "Finished work is kept, and the same command resumes."


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Benchmark offline writer identification. Try `writerid-bench run demo`."""


@app.command()
def run(
    sweeps: Annotated[
        list[str],
        typer.Argument(metavar="SWEEP...", help="Sweep files, folders of them, or ready sweeps."),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show trials, what is cached and resources, and stop.")
    ] = False,
    folds: Annotated[
        str | None, typer.Option(metavar="0,1", help="Run only these folds for now.")
    ] = None,
    overrides: Overrides = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="A Ray cluster to join: HOST:PORT, or auto.")
    ] = None,
    tracking_uri: TrackingUri = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Run sweeps. Running one again resumes or extends it."""
    from writerid_bench.cli.run import run_command

    raise typer.Exit(
        run_command(sweeps, overrides or [], folds, dry_run, address, tracking_uri, workspace)
    )


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def node(context: typer.Context, workspace: UnusedWorkspace = DEFAULT_WORKSPACE) -> None:
    """Serve as a node of a Ray cluster until stopped. It takes the options of `ray start`."""
    from writerid_bench.execution.cluster import serve_node

    serve_node(context.args)


@app.command()
def results(
    format: Annotated[Literal["table", "json", "csv"], typer.Option(help="The output.")] = "table",
    samples: Annotated[bool, typer.Option("--samples", help="A row per test sample.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Add the results that no sweep lists any more.")
    ] = False,
    controls: Annotated[
        bool, typer.Option("--controls", help="Add the pen-and-paper control's results.")
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """List the results: a row per trial and test warp."""
    from writerid_bench.cli.results import print_results

    print_results(workspace, format, samples=samples, everything=everything, controls=controls)


@app.command()
def cache(
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete decoded images, stages and servers' copies.")
    ] = False,
    checkpoints: Annotated[
        bool, typer.Option("--prune-checkpoints", help="Unfinished trials then start afresh.")
    ] = False,
    models: Annotated[
        bool, typer.Option("--prune-models", help="A new test warp then fits the losers again.")
    ] = False,
    unlisted: Annotated[
        bool, typer.Option("--prune-unlisted", help="Delete the models that no sweep lists.")
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Show the size of what can be computed again, or delete it. Results always stay."""
    from writerid_bench.cli.cache import show_cache

    options = {"--prune": prune, "--prune-checkpoints": checkpoints, "--prune-models": models}
    show_cache(workspace, options | {"--prune-unlisted": unlisted})


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the runs table in a browser.")] = True,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Start MLflow's UI and open its runs table."""
    from writerid_bench.cli.ui import show_ui

    raise typer.Exit(show_ui(workspace, port, browser))


@app.command()
def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("sweep.yaml"),
    source: Annotated[
        str, typer.Option("--from", metavar="SWEEP", help="The ready sweep to copy.")
    ] = "starter",
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Write a sweep file to start from."""
    from writerid_bench.cli.init import write_sweep

    write_sweep(file, source)


@app.command()
def methods(
    format: Annotated[
        Literal["table", "json", "markdown"], typer.Option(help="The output.")
    ] = "table",
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """List the methods and their parameters."""
    from writerid_bench.cli.methods import print_methods

    print_methods(format)


@app.command()
def schema(workspace: UnusedWorkspace = DEFAULT_WORKSPACE) -> None:
    """Print the sweep file's JSON Schema, for editors."""
    from writerid_bench.cli.output import print_json
    from writerid_bench.config.schema import sweep_schema

    print_json(sweep_schema())


def main() -> None:
    received = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # The one exception that Ray's blocking calls pass on unchanged.
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    survive_closed_streams()
    # Nearly all that a command imports or reads lives to the end, so sweeping it only takes time.
    gc.set_threshold(100_000)
    try:
        with access_explained():
            app(prog_name="writerid-bench")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except RunError as error:
        sys.exit(f"Error: {error} {RESUMES}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        sys.exit(f"Error: the disk is full ({error}). Free some space. {RESUMES}")
    finally:
        gc.freeze()
        if received:
            sys.exit(128 + received[0])
