"""`leaderboard`."""

import shlex
import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from tempfile import gettempdir

from writerid_bench.cli.output import print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of
from writerid_bench.output_folders import temporary_folder
from writerid_bench.reports.formatting import percent, points_with_interval
from writerid_bench.reports.leaderboard.folder import SiteFolder
from writerid_bench.reports.leaderboard.history import Move
from writerid_bench.reports.leaderboard.site import regenerate
from writerid_bench.reports.leaderboard.wording import FAILURES, last_run
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.links import embedded_experiments, entry_link
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.locks import using
from writerid_bench.workspace.workspace import Workspace


def write_leaderboard(
    root: Path, out: Path | None, uri: str | None, accepted: Collection[str] = ()
) -> bool:
    """Whether a run failed, a score fell significantly, or an entry lost its results."""
    workspace = Workspace(root)
    folder = SiteFolder(out or workspace.root / "leaderboard")
    if workspace.root.is_relative_to(folder.path):
        raise InputError(
            f"The workspace {workspace.root} holds personal data, and would be published with "
            f"{folder.path}. Choose another --out or --workspace."
        )

    def link(sweep: str, entry: str) -> str | None:
        return entry_link(experiments[sweep], sweep, entry, uri) if sweep in experiments else None

    server = Address.parse(uri).public if uri else None
    if uri and not workspace.read_only:
        workspace.create()
    with ExitStack() as stack:
        if workspace.exists or not uri:
            stack.enter_context(using(workspace, folder.path))
        if uri:
            ranked, experiments = _copy_of_server(uri, workspace, stack)
            # The server cannot know of a run that failed to reach it.
            untold = [a for a in _attempts(workspace) if a.server == server and not a.mirrored]
            found = [*_attempts(ranked), *untold]
        else:
            ranked, found = workspace, _attempts(workspace)
            experiments = embedded_experiments(workspace, workspace.records())
        attempts = {each.sweep: each for each in sorted(found, key=lambda each: each.time)}
        moves = regenerate(ranked, folder, datetime.now(UTC).date(), link, attempts, accepted)

    failed = [attempt for attempt in attempts.values() if attempt.failed]
    _print_failures(failed)
    _print_moves(moves)
    if not moves and not failed:
        print("No score has moved.")
    if confirmed := last_run(attempts.values()):
        print(confirmed)
    _advise(failed, moves)
    print(printable(f"The leaderboard is {folder.path / 'index.html'}"), file=sys.stderr)
    return bool(failed) or any(move.failed for move in moves)


def _attempts(workspace: Workspace) -> list[Attempt]:
    """The last attempts, but for those of sweeps that were retired by deleting their records."""
    return [
        attempt
        for name, attempt in workspace.attempts().items()
        if attempt.confirmed is None or workspace.record_path(name).exists()
    ]


def _copy_of_server(
    uri: str, workspace: Workspace, stack: ExitStack
) -> tuple[Workspace, dict[str, str]]:
    """It is kept apart from the workspace's own sweeps, and saves downloading next time."""
    from writerid_bench.tracking.download import download_workspace

    if workspace.read_only:
        copy = Workspace(stack.enter_context(temporary_folder(Path(gettempdir()))))
    else:
        copy = Workspace(workspace.servers / key_of(uri))
    experiments = download_workspace(uri, copy)
    for deleted in {record.name for record in copy.records()} - experiments.keys():
        copy.forget(deleted)
    return copy, experiments


def _print_failures(failed: Sequence[Attempt]) -> None:
    if failed:
        print("The last run of these sweeps failed:\n")
        rows = ([it.sweep, f"{it.time:%Y-%m-%d %H:%M} UTC", FAILURES[it.outcome]] for it in failed)
        print_table(["sweep", "when", "what happened"], rows)
        print(flush=True)


def _advise(failed: Sequence[Attempt], moves: Sequence[Move]) -> None:
    lines = []
    if failed or any(move.verdict == "results lost" for move in moves):
        lines.append("Run those sweeps again. For one that is over: writerid-bench retire SWEEP")
    if fallen := [move.name for move in moves if move.failed and move.difference]:
        options = " ".join(f"--accept {shlex.quote(name)}" for name in dict.fromkeys(fallen))
        lines.append(f"If the lower scores are right, run this command once more with {options}")
    for line in lines:
        print(printable(line), file=sys.stderr)


def _print_moves(moves: Sequence[Move]) -> None:
    by_benchmark = sorted(moves, key=lambda move: move.benchmark)
    for benchmark, own in groupby(by_benchmark, lambda move: move.benchmark):
        print(printable(f"{benchmark}\n"))
        headers = ["entry", "verdict", "top-1", "was", "on", "change (95% interval)"]
        print_table(headers, map(_cells, own))
        print(flush=True)


def _cells(move: Move) -> list[object]:
    scores = ["" if score is None else percent(score) for score in (move.now, move.before)]
    change = points_with_interval(move.difference) if move.difference else ""
    return [move.name, move.verdict, *scores, move.since or "", change]
