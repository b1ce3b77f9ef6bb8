"""The `cache` command, which measures and prunes the files that can be computed again."""

from typing import Annotated

import typer
from rich.filesize import decimal

from writerid_bench.cli.options import WorkspaceOption
from writerid_bench.cli.output import print_message, print_table
from writerid_bench.files import DEFAULT_WORKSPACE, delete, size_of

PARTS = {
    "images": ("decoded images", "--prune"),
    "stages": ("features and topic models", "--prune"),
    "servers": ("results copied from MLflow servers", "--prune"),
    "checkpoints": ("epochs of unfinished trials", "--prune-checkpoints"),
    "models": ("models that lost their folds", "--prune-models"),
    "unlisted": ("models, winners too, that no sweep lists any more", "--prune-unlisted"),
}
"""For each part of the cache, what it holds and the option that deletes it."""


def cache(
    prune: Annotated[
        bool,
        typer.Option(
            "--prune",
            help="Delete decoded images, features, topic models and results downloaded from "
            "MLflow servers.",
        ),
    ] = False,
    checkpoints: Annotated[
        bool,
        typer.Option(
            "--prune-checkpoints",
            help="Delete the checkpoints of unfinished trials, which then start from their "
            "first epoch.",
        ),
    ] = False,
    models: Annotated[
        bool,
        typer.Option(
            "--prune-models",
            help="Delete the models that neither won a fold nor are recommended. A new test "
            "warp then has to fit them again.",
        ),
    ] = False,
    unlisted: Annotated[
        bool,
        typer.Option(
            "--prune-unlisted", help="Delete the models of trials that are no longer in any sweep."
        ),
    ] = False,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Show the size of the workspace's caches, or delete them.

    Everything that these options delete can be computed again. No option deletes a result.
    """
    from writerid_bench.evaluation.selection import models_in_use
    from writerid_bench.workspace.cache_pruning import prunable_files
    from writerid_bench.workspace.locks import pruning, using
    from writerid_bench.workspace.workspace import Workspace

    opened = Workspace(workspace)
    options = {"--prune": prune, "--prune-checkpoints": checkpoints, "--prune-models": models}
    options["--prune-unlisted"] = unlisted
    if parts := [part for part, (_, option) in PARTS.items() if options[option]]:
        with pruning(opened):
            files = prunable_files(opened, models_in_use(opened))
            pruned = [path for part in parts for path in files[part]]
            freed = size_of(pruned)
            delete(pruned)
        print_message(f"Freed {decimal(freed)}.")
    with using(opened):
        files = prunable_files(opened, models_in_use(opened))
        sizes = {part: size_of(paths) for part, paths in files.items()}
        rest = size_of([opened.root]) - sum(sizes.values())
    rows = [[part, decimal(sizes[part]), *about] for part, about in PARTS.items()]
    rows.append(["the rest", decimal(max(0, rest)), "results, winners' models and MLflow", ""])
    print_table(["part", "size", "holds", "deleted by"], rows)
