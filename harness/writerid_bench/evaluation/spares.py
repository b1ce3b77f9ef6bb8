"""What a workspace holds that can be computed again, and so can be deleted."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.results.workspace import Workspace

OURS = re.compile(r"[0-9a-f]{24}\b.*|\.[0-9a-f]{32}\.part")
"""Keys, and writes that were cut short. The workspace may be a folder that had other uses."""


def spares(workspace: Workspace, part: str) -> list[Path]:
    folder = {
        "images": workspace.images,
        "stages": workspace.stages.folder,
        "servers": workspace.servers,
        "checkpoints": workspace.checkpoints.folder,
        "models": workspace.fits.folder,
    }[part]
    kept = _models_in_use(workspace) if part == "models" else set()
    return [p for p in folder.glob("*") if OURS.fullmatch(p.name) and p.stem not in kept]


def _models_in_use(workspace: Workspace) -> set[str]:
    """Those that `report` and `init_from` read, and those of trials that may yet win."""
    kept = set()
    for record in workspace.records():
        board = Scoreboard(record, workspace)
        for entry in record.entries:
            winners, recommended = board.winners(entry), board.recommended(entry)
            kept |= {
                trial.key
                for each in entry.configurations
                for trial in each.trials
                if each is recommended or winners.get(trial.fold, each) is each
            }
    return kept


def size_of(paths: Iterable[Path]) -> int:
    """In bytes, with all that folders hold."""
    total = 0
    for path in (each for top in paths for each in (top, *top.rglob("*"))):
        # A run may be renaming it.
        with suppress(FileNotFoundError):
            total += 0 if path.is_dir() else path.lstat().st_size
    return total


def delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
