"""`cache`."""

import sys
from pathlib import Path

from rich.filesize import decimal

from writerid_bench.cli.output import print_table
from writerid_bench.evaluation.selection import models_in_use
from writerid_bench.files import delete, size_of
from writerid_bench.workspace.cache_pruning import prunable_files
from writerid_bench.workspace.locks import pruning, using
from writerid_bench.workspace.workspace import Workspace

PARTS = {
    "images": ("decoded images", "--prune"),
    "stages": ("features and topic models", "--prune"),
    "servers": ("results copied from MLflow servers", "--prune"),
    "checkpoints": ("epochs of unfinished trials", "--prune-checkpoints"),
    "models": ("models that lost their folds", "--prune-models"),
    "unlisted": ("models, winners too, that no sweep lists any more", "--prune-unlisted"),
}
"""What each holds, and the option that deletes it."""


def show_cache(root: Path, options: dict[str, bool]) -> None:
    """After deleting the parts whose options are on."""
    workspace = Workspace(root)
    if any(options.values()):
        with pruning(workspace):
            found = prunable_files(workspace, models_in_use(workspace))
            doomed = [path for part in PARTS if options[PARTS[part][1]] for path in found[part]]
            freed = size_of(doomed)
            delete(doomed)
        print(f"Freed {decimal(freed)}.", file=sys.stderr)
    with using(workspace):
        sizes = {
            part: size_of(paths)
            for part, paths in prunable_files(workspace, models_in_use(workspace)).items()
        }
        rest = size_of([workspace.root]) - sum(sizes.values())
    rows = [[part, decimal(sizes[part]), *about] for part, about in PARTS.items()]
    rows.append(["the rest", decimal(max(0, rest)), "results, winners' models and MLflow", ""])
    print_table(["part", "size", "holds", "deleted by"], rows)
