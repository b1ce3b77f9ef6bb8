"""`report`, `export` and `identify`. Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from writerid_bench.cli.options import (
    TrackingUri,
    UnusedWorkspace,
    WorkspaceOption,
)
from writerid_bench.files import DEFAULT_WORKSPACE

models = typer.Typer(rich_markup_mode=None)

ENTRY_HELP = "An entry's name, or sweep/entry."
OwnMethod = Annotated[
    str | None,
    typer.Option(
        "--method", metavar="FILE.py:Class", help="The method, if it is in your own file."
    ),
]


@models.command()
def report(
    entry: Annotated[
        str | None,
        typer.Argument(metavar="[ENTRY]", help=f"{ENTRY_HELP} Default: the best by validation."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder. Default: in the workspace.")
    ] = None,
    own_method: OwnMethod = None,
    tracking_uri: TrackingUri = None,
    send_handwriting: Annotated[
        bool,
        typer.Option(
            "--send-handwriting", help="Let a shared server have the figures that show it."
        ),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Draw the papers' figures for an entry, on one page."""
    from writerid_bench.cli.report import write_report

    write_report(workspace, entry, out, own_method, tracking_uri, send_handwriting)


@models.command()
def export(
    entry: Annotated[str, typer.Argument(metavar="ENTRY", help=ENTRY_HELP)],
    out: Annotated[Path, typer.Option(metavar="MODEL_DIR", help="The folder to write.")],
    own_method: OwnMethod = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Train an entry on all its data, and save the model."""
    from writerid_bench.cli.export import export_entry

    export_entry(workspace, entry, out, own_method)


@models.command()
def identify(
    model: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="What `export` wrote.")],
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")
    ],
    format: Annotated[Literal["table", "json", "csv"], typer.Option(help="The output.")] = "table",
    top: Annotated[int, typer.Option(min=1, help="Candidates for each image.")] = 5,
    nearest: Annotated[int, typer.Option(min=0, help="Known samples for each image.")] = 3,
    own_method: OwnMethod = None,
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Rank a model's writers for new images.

    It chooses among known writers only. A stranger's handwriting still gets candidates, perhaps
    with a high score, since a score is a probability only if a known writer wrote the image.
    """
    from writerid_bench.cli.identify import identify_images

    identify_images(model, images, format, top, nearest, own_method)
