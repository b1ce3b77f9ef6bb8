"""The `node` command, which joins this machine to a Ray cluster or starts one."""

import typer

from writerid_bench.cli.options import UnusedWorkspace
from writerid_bench.files import DEFAULT_WORKSPACE


def node(context: typer.Context, workspace: UnusedWorkspace = DEFAULT_WORKSPACE) -> None:
    """Run this machine as a node of a Ray cluster.

    The command takes the options of `ray start`, and runs until it is stopped. Give `--head` on
    the first machine, and `--address HOST:PORT` on the others.
    """
    from writerid_bench.execution.cluster import serve_node

    serve_node(context.args)
