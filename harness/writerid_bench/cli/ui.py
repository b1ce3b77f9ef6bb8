"""The `ui` command, which serves MLflow's web interface for a workspace."""

import webbrowser
from threading import Thread
from typing import Annotated

import typer

from writerid_bench.cli.options import WorkspaceOption
from writerid_bench.cli.output import print_line, print_message
from writerid_bench.files import DEFAULT_WORKSPACE


def ui(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[SWEEP[/ENTRY]]",
            help="The sweep or entry whose runs to open. Default: the latest sweep.",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port to listen on, at 127.0.0.1.")
    ] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the runs table in a browser.")] = True,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Open the workspace's runs in MLflow's web interface."""
    from writerid_bench.tracking.links import last_port
    from writerid_bench.tracking.ui import serve
    from writerid_bench.workspace.workspace import Workspace

    opened = Workspace(workspace)
    opened.require()
    opened.require_writable()
    links_outdated = port != last_port(opened) and (opened.root / "leaderboard").is_dir()

    def announce(address: str) -> None:
        print_line(address)
        print_message("MLflow is serving. Ctrl-C stops it.")
        if links_outdated:
            print_message(f"For the leaderboard's links to use port {port}, write it again.")
        if browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    raise typer.Exit(serve(opened, port, announce, name))
