"""The `doctor` command, which checks that a machine or a cluster can run the networks."""

from typing import Annotated

import typer

from writerid_bench.cli.options import UnusedWorkspace
from writerid_bench.cli.output import print_line
from writerid_bench.files import DEFAULT_WORKSPACE


def doctor(
    address: Annotated[
        str | None,
        typer.Option(
            metavar="RAY",
            help="Check every node of the Ray cluster at HOST:PORT, or `auto`, instead of this "
            "machine.",
        ),
    ] = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Check that this machine or a cluster can run sweeps.

    The command checks the libraries, the memory and the GPUs, and briefly trains and times each
    network. It needs no data and no weights.
    """
    from writerid_bench.execution.doctor.findings import report

    if address:
        from writerid_bench.execution.doctor.cluster import check_cluster

        sections = check_cluster(address)
    else:
        from writerid_bench.execution.doctor.local import check_here

        sections = check_here()
    if not report(sections, print_line):
        raise typer.Exit(1)
