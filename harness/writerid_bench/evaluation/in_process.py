"""Running a trial in this process, with no Ray and no cache."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from writerid_bench.arrays import Arrays
from writerid_bench.data.images import ImageStore
from writerid_bench.evaluation.parts import Parts, fitted_rows
from writerid_bench.evaluation.stage_outputs import merged, title_of
from writerid_bench.evaluation.trial import TrialRun
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods import weights
from writerid_bench.methods.base import Batch, Method, Stage
from writerid_bench.protocols.fold import Fold


def describe(
    stages: Iterable[Stage], images: ImageStore, files: Mapping[str, Path], warp: Warp = NO_WARP
) -> Arrays:
    """What a method's image stages give, with its pretrained files."""
    batch = Batch(images, warps=[warp])
    return merged((title_of(stage), stage.run(files, batch)) for stage in stages)


def fetched_files(method: Method) -> dict[str, Path]:
    return {name: weights.fetch(file) for name, file in method.pretrained_files().items()}


def trial_on(
    method: Method, parts: Parts, fold: Fold, seed: int, files: Mapping[str, Path]
) -> TrialRun:
    """With its fold stages computed."""
    shared = [
        stage.run(files, parts.batch(rows, method.training_warps()), seed)
        for rows in fitted_rows(fold, refit=method.refit)
        if (stage := method.fold_stage())
    ]
    return TrialRun(method, parts, fold, seed, shared, files)
