"""Finding the files of a workspace that can be computed again, and so can be deleted."""

import re
from collections.abc import Container
from pathlib import Path

from writerid_bench.workspace.workspace import Workspace


def prunable_files(workspace: Workspace, kept: Container[str]) -> dict[str, list[Path]]:
    """Return the files of each part of the cache, but for the models of the `kept` trials."""
    listed = {t.key for r in workspace.records() for t in (*r.trials(), *r.control.trials())}
    models = _ours(workspace.fits.folder, r"\.safetensors")
    return {
        "images": _ours(workspace.images, r"\.(pixels|json)"),
        "stages": _ours(workspace.stages.folder, r"(-seconds)?\.safetensors"),
        "servers": _ours(workspace.servers, ""),
        "checkpoints": _ours(workspace.checkpoints.folder, r"-\d\.safetensors"),
        "models": [path for path in models if path.stem in listed and path.stem not in kept],
        "unlisted": [path for path in models if path.stem not in listed],
    }


def _ours(folder: Path, ending: str) -> list[Path]:
    """Return the files that are named by a key. The folder may have other uses too."""
    ours = re.compile(rf"[0-9a-f]{{24}}{ending}")
    return [path for path in folder.glob("*") if ours.fullmatch(path.name)]
