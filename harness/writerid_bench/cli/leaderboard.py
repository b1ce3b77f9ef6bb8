"""The `leaderboard` command, which writes the site and prints what failed or moved."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Annotated

import typer

from writerid_bench.cli.options import TrackingUri, WorkspaceOption
from writerid_bench.cli.output import print_line, print_message, print_table
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.reports.formatting import percent, points_with_interval

if TYPE_CHECKING:
    from writerid_bench.reports.leaderboard.history import ScoreChange
    from writerid_bench.workspace.attempts import Attempt
    from writerid_bench.workspace.workspace import Workspace


def leaderboard(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder to write the site to. Default: leaderboard/ in the workspace.",
        ),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit with status 1 if a sweep's last run failed, a score fell significantly "
            "or an entry lost its results.",
        ),
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SWEEP[/ENTRY]",
            help="Accept a drop, by making the present scores of this sweep or entry its baseline.",
        ),
    ] = None,
    tracking_uri: TrackingUri = None,
    mlflow_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The address that the site's links to MLflow should use."),
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Write a static site that ranks every entry.

    The site keeps a history, and the command prints which scores have moved since an earlier day.
    """
    failed = write_leaderboard(workspace, out, tracking_uri, accept or [], mlflow_url)
    raise typer.Exit(int(failed and fail_on_regression))


def write_leaderboard(
    root: Path,
    out: Path | None,
    uri: str | None,
    accepted: Sequence[str] = (),
    mlflow_url: str | None = None,
) -> bool:
    """Write the site from the workspace, or from the MLflow server at `uri`, and print the news.

    Return whether a run failed, a score fell significantly, or an entry lost its results.
    """
    from writerid_bench.reports.leaderboard.site import SiteFolder, regenerate
    from writerid_bench.reports.leaderboard.wording import last_confirmation
    from writerid_bench.tracking.address import Address
    from writerid_bench.tracking.links import Links, readers_site
    from writerid_bench.tracking.sqlite_store import embedded_experiments
    from writerid_bench.workspace.locks import using
    from writerid_bench.workspace.workspace import Workspace

    workspace = Workspace(root)
    folder = SiteFolder(out or workspace.root / "leaderboard")
    if workspace.root.is_relative_to(folder.path):
        raise InputError(
            f"The workspace {workspace.root} holds personal data, and would be published with "
            f"{folder.path}. Choose another --out or --workspace."
        )

    readers = readers_site(workspace, folder.path, uri, mlflow_url)
    server = Address.parse(uri).public if uri else None
    if uri and not workspace.read_only:
        workspace.create()
    with ExitStack() as stack:
        if workspace.exists or not uri:
            stack.enter_context(using(workspace, folder.path))
        if uri:
            ranked, experiments = _download_server(uri, workspace, stack)
            # The server cannot know of a run that failed to reach it.
            unsent = [a for a in _attempts(workspace) if a.server == server and not a.mirrored]
            found = [*_attempts(ranked), *unsent]
        else:
            ranked, found = workspace, _attempts(workspace)
            experiments = embedded_experiments(workspace, workspace.records())
        attempts = {each.sweep: each for each in sorted(found, key=lambda each: each.time)}
        today, links = datetime.now(UTC).date(), Links(readers, experiments)
        changes = regenerate(ranked, folder, today, links, attempts, accepted)

    failed = [attempt for attempt in attempts.values() if attempt.failed]
    _print_failures(failed)
    _print_changes(changes)
    if not changes and not failed:
        print("No score has moved.")
    if confirmed := last_confirmation(attempts.values()):
        print(confirmed)
    _print_advice(failed, changes)
    print_message(f"The leaderboard is {folder.path / 'index.html'}")
    return bool(failed) or any(change.failed for change in changes)


def _attempts(workspace: "Workspace") -> list["Attempt"]:
    """Return each sweep's last attempt, unless the sweep was retired by deleting its record."""
    return [
        attempt
        for name, attempt in workspace.attempts().items()
        if attempt.confirmed is None or workspace.record_path(name).exists()
    ]


def _download_server(
    uri: str, workspace: "Workspace", stack: ExitStack
) -> tuple["Workspace", dict[str, str]]:
    """Return a local copy of the server's results, and each sweep's MLflow experiment id.

    The copy is kept apart from the workspace's own sweeps, and saves downloading next time.
    """
    from writerid_bench.keys import key_of
    from writerid_bench.output_folders import temporary_folder
    from writerid_bench.tracking.download import download_workspace
    from writerid_bench.workspace.workspace import Workspace

    if workspace.read_only:
        copy = Workspace(stack.enter_context(temporary_folder(Path(gettempdir()))))
    else:
        copy = Workspace(workspace.servers / key_of(uri))
    experiments = download_workspace(uri, copy)
    for deleted in {record.name for record in copy.records()} - experiments.keys():
        copy.forget(deleted)
    return copy, experiments


def _print_failures(failed: Sequence["Attempt"]) -> None:
    from writerid_bench.reports.leaderboard.wording import FAILURES

    if failed:
        print("The last run of these sweeps failed:\n")
        rows = ([it.sweep, f"{it.time:%Y-%m-%d %H:%M} UTC", FAILURES[it.outcome]] for it in failed)
        print_table(["sweep", "when", "what happened"], rows)
        print(flush=True)


def _print_advice(failed: Sequence["Attempt"], changes: Sequence["ScoreChange"]) -> None:
    if failed or any(change.verdict == "results lost" for change in changes):
        print_message("Run those sweeps again. For one that is over: writerid-bench retire SWEEP")
    if fallen := [each.name for each in changes if each.failed and each.difference]:
        options = " ".join(f"--accept {shlex.quote(name)}" for name in dict.fromkeys(fallen))
        print_message(f"If the lower scores are right, run this command once more with {options}")


def _print_changes(changes: Sequence["ScoreChange"]) -> None:
    by_benchmark = sorted(changes, key=lambda change: change.benchmark)
    for benchmark, own in groupby(by_benchmark, lambda change: change.benchmark):
        print_line(f"{benchmark}\n")
        headers = ["entry", "verdict", "top-1", "was", "on", "change (95% interval)"]
        print_table(headers, map(_change_row, own))
        print(flush=True)


def _change_row(change: "ScoreChange") -> list[object]:
    scores = ["" if score is None else percent(score) for score in (change.now, change.before)]
    gap = points_with_interval(change.difference) if change.difference else ""
    return [change.label, change.verdict, *scores, change.since or "", gap]
