"""`leaderboard`."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from writerid_bench.cli.output import print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of
from writerid_bench.reports.leaderboard.folder import SiteFolder
from writerid_bench.reports.leaderboard.history import Move
from writerid_bench.reports.leaderboard.site import regenerate
from writerid_bench.reports.numbers import percent, points_with_interval
from writerid_bench.results.workspace import Workspace
from writerid_bench.tracking.links import embedded_experiments, entry_link


def write_leaderboard(root: Path, out: Path | None, uri: str | None) -> bool:
    """Whether any score fell significantly."""
    workspace = Workspace(root)
    folder = SiteFolder(out or workspace.root / "leaderboard")
    if workspace.root.is_relative_to(folder.path):
        raise InputError(
            f"The workspace {workspace.root} holds personal data, and would be published with "
            f"{folder.path}. Choose another --out or --workspace."
        )
    if uri:
        workspace, experiments = _copy_of_server(uri, workspace)
    else:
        workspace.require()
        experiments = embedded_experiments(workspace, workspace.records())

    def link(sweep: str, entry: str) -> str | None:
        return entry_link(experiments[sweep], sweep, entry, uri) if sweep in experiments else None

    moves = regenerate(workspace, folder, datetime.now(UTC).date(), link)
    _print_moves(moves)
    print(printable(f"The leaderboard is {folder.path / 'index.html'}"), file=sys.stderr)
    return any(move.verdict == "regression" for move in moves)


def _copy_of_server(uri: str, workspace: Workspace) -> tuple[Workspace, dict[str, str]]:
    """It is kept apart from the workspace's own sweeps, and saves downloading next time."""
    from writerid_bench.tracking.download import download_workspace

    workspace.create()
    copy = Workspace(workspace.servers / key_of(uri))
    experiments = download_workspace(uri, copy)
    for deleted in {record.name for record in copy.records()} - experiments.keys():
        copy.record_path(deleted).unlink()
    return copy, experiments


def _print_moves(moves: Sequence[Move]) -> None:
    if not moves:
        print("No score has moved.")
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
