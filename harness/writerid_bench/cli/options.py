"""The options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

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
OwnMethod = Annotated[
    str | None,
    typer.Option(
        "--method", metavar="FILE.py:Class", help="The method, if it is in your own file."
    ),
]
TableOrJson = Annotated[Literal["table", "json"], typer.Option(help="The output.")]
TableJsonOrCsv = Annotated[Literal["table", "json", "csv"], typer.Option(help="The output.")]
ENTRY_HELP = "An entry's name, or sweep/entry."
