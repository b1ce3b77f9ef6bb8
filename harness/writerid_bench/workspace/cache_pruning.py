"""What a workspace holds that can be computed again, and so can be deleted."""

import re
from collections.abc import Container
from pathlib import Path

from writerid_bench.workspace.workspace import Workspace


def prunable_files(workspace: Workspace, kept: Container[str]) -> dict[str, list[Path]]:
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
    """The files that are named by a key. The workspace may be a folder that has other uses."""
    ours = re.compile(rf"[0-9a-f]{{24}}{ending}")
    return [path for path in folder.glob("*") if ours.fullmatch(path.name)]
