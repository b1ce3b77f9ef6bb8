"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

WorkspaceOption = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder with results, caches and MLflow's store.")
]
UnusedWorkspace = Annotated[
    Path, typer.Option(metavar="DIR", help="Taken by every command; this one has no use for it.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a value, as in methods.0.C=3."),
]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        metavar="URI",
        envvar="MLFLOW_TRACKING_URI",
        help="A shared MLflow server, in place of the workspace's own store.",
    ),
]
