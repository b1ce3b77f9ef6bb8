"""`report`."""

from pathlib import Path

from writerid_bench.cli.display import displayed
from writerid_bench.cli.output import printable
from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.inference.reloading import reader_of
from writerid_bench.output_folders import written_folder
from writerid_bench.progress import Progress
from writerid_bench.reports.figures.report import PAGE, Report, best_entry, default_folder
from writerid_bench.reports.figures.subject import Subject
from writerid_bench.tracking.attach import attach_files
from writerid_bench.workspace.locks import using
from writerid_bench.workspace.workspace import Workspace


def write_report(
    root: Path,
    name: str | None,
    out: Path | None,
    own_method: str | None,
    tracking_uri: str | None,
    send_handwriting: bool,
) -> None:
    workspace = Workspace(root)
    found = best_entry(workspace) if name is None else find_entry(workspace, name)
    folder = out or default_folder(found)
    reader_of(found).refuse_to_write(folder, "--out")
    writing = written_folder(folder, "report")
    with using(workspace, folder), displayed() as progress:
        if name is None:
            progress.say(f"{found.name} has the best validation on {found.record.benchmark.name}.")
        report = Report.of(Subject(found, own_method), progress)
        with writing as scratch:
            report.write(scratch)
        if lack := report.subject.lack:
            progress.say(f"Hinge features stand in for the style embeddings. {lack}")
        print(printable(folder / PAGE), flush=True)
        if tracking_uri and not send_handwriting:
            progress.say("The server gets no figure with handwriting without --send-handwriting.")
            report = report.without_handwriting()
        _attach(report, tracking_uri, progress)


def _attach(report: Report, uri: str | None, progress: Progress) -> None:
    found = report.subject.found
    try:
        attach_files(report.files(), "report", found.record, found.entry, found.workspace, uri)
    except InputError as error:
        message = f"The report is written, but is not in MLflow. {error}"
        if uri:
            raise InputError(message) from error
        progress.say(message)
