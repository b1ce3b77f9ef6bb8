"""The `writerid-bench` program: its list of commands, signal handling and exit statuses."""

import errno
import gc
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Annotated

import typer

from writerid_bench import __version__
from writerid_bench.cli import data, data_check
from writerid_bench.cli.cache import cache
from writerid_bench.cli.compare import compare
from writerid_bench.cli.doctor import doctor
from writerid_bench.cli.embed import embed
from writerid_bench.cli.export import export
from writerid_bench.cli.identify import identify
from writerid_bench.cli.init import init
from writerid_bench.cli.leaderboard import leaderboard
from writerid_bench.cli.methods import methods, schema
from writerid_bench.cli.node import node
from writerid_bench.cli.output import survive_closed_streams
from writerid_bench.cli.report import report
from writerid_bench.cli.results import results
from writerid_bench.cli.retire import retire
from writerid_bench.cli.run import run
from writerid_bench.cli.table import table
from writerid_bench.cli.ui import ui
from writerid_bench.cli.verify import verify
from writerid_bench.errors import InputError, RunError
from writerid_bench.files import explain_permission_errors

RESUMES = "Finished work is kept, and the same command resumes."

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
command: Callable[..., None]
# The help lists the commands in the order in which they are added.
app.command()(run)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(node)
for command in (doctor, results, cache, ui, init, methods, schema):
    app.command()(command)
for command in (leaderboard, retire, table, compare, report, export, identify, verify, embed):
    app.command()(command)

data_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
for command in (data_check.check, data.split, data.locate, data.benchmarks):
    data_app.command()(command)
app.add_typer(
    data_app, name="data", help="Check a dataset, export its folds, or save its location."
)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Train and compare methods that identify the writer of a handwritten image.

    A sweep file names a dataset and the methods to try, and each method in it is called an entry.
    Try `writerid-bench run demo`, or write your own sweep file with `writerid-bench init`.
    """


def main() -> None:
    """Run the command in `sys.argv`, and turn errors and signals into messages and exit statuses.

    The status is 2 for bad input, 1 for a failed run, and 130 or 143 after SIGINT or SIGTERM.
    """
    received = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # KeyboardInterrupt is the only exception that Ray's blocking calls pass on unchanged.
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    survive_closed_streams()
    # Nearly all that a command imports or reads lives to the end, so collect garbage rarely.
    # The first collection waits until the imports are over, so a short command has none.
    gc.set_threshold(2_000_000)
    gc.callbacks.append(lambda phase, details: gc.set_threshold(100_000))
    try:
        with explain_permission_errors():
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
        # Freezing skips the slow garbage collection at exit. Triton, which timm imports, would
        # then print a page of warnings about leaked objects.
        if "triton" not in sys.modules:
            gc.freeze()
        if received:
            sys.exit(128 + received[0])
