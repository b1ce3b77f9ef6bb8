"""The options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

WorkspaceOption = Annotated[
    Path,
    typer.Option(metavar="DIR", help="The folder that stores results, caches and MLflow's runs."),
]
UnusedWorkspace = Annotated[
    Path, typer.Option(metavar="DIR", help="Accepted by every command, and ignored by this one.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a value of the sweep file, as in methods.0.C=3. Can be repeated.",
    ),
]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        metavar="URI",
        envvar="MLFLOW_TRACKING_URI",
        help="Use this MLflow server instead of the workspace's own store.",
    ),
]
OwnMethod = Annotated[
    str | None,
    typer.Option(
        "--method",
        metavar="FILE.py:Class",
        help="The method's class, if it is defined in your own file.",
    ),
]
TableOrJson = Annotated[Literal["table", "json"], typer.Option(help="The output format.")]
TableJsonOrCsv = Annotated[Literal["table", "json", "csv"], typer.Option(help="The output format.")]
ENTRY_HELP = "An entry's name, or SWEEP/ENTRY if several sweeps use that name."
