"""The `report` command, which draws an entry's figures and attaches them to its MLflow run."""

from pathlib import Path
from typing import Annotated

import typer

from writerid_bench.cli.options import ENTRY_HELP, OwnMethod, TrackingUri, WorkspaceOption
from writerid_bench.cli.output import print_line
from writerid_bench.cli.progress_display import progress_display
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE


def report(
    entry: Annotated[
        str | None,
        typer.Argument(
            metavar="[ENTRY]",
            help=f"{ENTRY_HELP} Default: the entry with the best validation score.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to write the report to. Default: under reports/ in the workspace.",
        ),
    ] = None,
    own_method: OwnMethod = None,
    tracking_uri: TrackingUri = None,
    send_handwriting: Annotated[
        bool,
        typer.Option(
            "--send-handwriting",
            help="Also upload the figures that show handwriting to a shared MLflow server.",
        ),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Draw an entry's mistakes, embeddings and features.

    The figures are written as PNG files and as one web page.
    """
    from writerid_bench.evaluation.selection import find_entry
    from writerid_bench.inference.reloading import reader_of
    from writerid_bench.output_folders import written_folder
    from writerid_bench.reports.figures.report import (
        PAGE,
        Report,
        best_entry,
        default_folder,
        reason_for_default,
    )
    from writerid_bench.reports.figures.report_data import ReportData
    from writerid_bench.tracking.sync import attach_files
    from writerid_bench.workspace.locks import using
    from writerid_bench.workspace.workspace import Workspace

    opened = Workspace(workspace)
    found = best_entry(opened) if entry is None else find_entry(opened, entry)
    folder = out or default_folder(found)
    reader_of(found).refuse_to_write(folder, "--out")
    writing = written_folder(folder, "report")
    with using(opened, folder), progress_display() as progress:
        if entry is None:
            progress.say(reason_for_default(found))
        figures = Report.of(ReportData(found, own_method), progress)
        with writing as scratch:
            figures.write(scratch)
        if cause := figures.data.model_error:
            progress.say(f"Hinge features stand in for the style embeddings. {cause}")
        print_line(folder / PAGE)
        if tracking_uri and not send_handwriting:
            progress.say("The server gets no figure with handwriting without --send-handwriting.")
            figures = figures.without_handwriting()
        try:
            attach_files(figures.files(), "report", found.record, found.entry, opened, tracking_uri)
        except InputError as error:
            message = f"The report is written, but is not in MLflow. {error}"
            if tracking_uri:
                raise InputError(message) from error
            progress.say(message)
