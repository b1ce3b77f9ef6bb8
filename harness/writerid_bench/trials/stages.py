"""Stages: their keys, running them in this process, and joining their outputs.

Every stage is computed by `Stage.run`, whether a Ray task, `export` or `report` asks for it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.data.image_store import ImageStore
from writerid_bench.errors import InputError
from writerid_bench.imaging.conditions import Condition
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Batch, Method, Stage
from writerid_bench.nn import weights
from writerid_bench.protocols.fold import Fold
from writerid_bench.trials.code_key import code_key
from writerid_bench.trials.keys import CONDITION, STAGE_RUNNER, Code
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.trial_data import Corpus, TrialData, fitted_rows

if TYPE_CHECKING:  # Workers import this module, and need no dataset readers.
    from writerid_bench.data.dataset import Dataset

Descriptions = dict[Warp, list[str]]
"""The keys of a method's image stages under each warp."""

StageCache = Callable[[str], Arrays | None]
"""Looks up a stage's stored output by its key, as `workspace.stages.get` does."""


@dataclass(frozen=True)
class StageJob:
    """A stage with all else that its output depends on."""

    stage: Stage
    files: Mapping[str, Path]
    method_module: str
    """The module of the method that declares the stage."""

    @property
    def code(self) -> Code:
        """The identity of the code that computes the stage."""
        function = self.stage.function
        return Code.of(function.__module__, STAGE_RUNNER, function.__qualname__, self.method_module)

    def key(self, *inputs: object) -> str:
        """Return the key of the stage's output for these inputs. Its device is not part of it."""
        stage, files = self.stage, {n: weights.content_key(path) for n, path in self.files.items()}
        given = stage.normalise, stage.copies, stage.labelled, *inputs
        return key_of(self.code.key, stage.function.__qualname__, stage.arguments, files, given)


@dataclass(frozen=True)
class ImageJob(StageJob):
    """An image stage over a whole dataset under one warp."""

    warp: Warp


@dataclass(frozen=True)
class FoldJob(StageJob):
    """A fold stage over the training rows of one fit."""

    rows: Indices
    seed: int
    described: Descriptions


def image_jobs(
    method: Method, files: Mapping[str, Path], images_key: str, warp: Warp
) -> dict[str, ImageJob]:
    """Return a method's image stages for a dataset and a warp, by their keys."""
    module = type(method).__module__
    stages = [s for s in method.image_stages() if not s.copies or warp in method.training_warps()]
    jobs = [ImageJob(stage, stage.among(files), module, warp) for stage in stages]
    # A condition's code is in no fit's key, so an edit to it scores again and fits nothing.
    captured = [code_key(CONDITION)] if isinstance(warp, Condition) else []
    return {job.key(images_key, warp, *captured): job for job in jobs}


def fetched_files(method: Method) -> dict[str, Path]:
    """Return the paths of a method's pretrained files, downloading any that are not cached."""
    return {name: weights.fetch(file) for name, file in method.pretrained_files().items()}


def describe(
    stages: Iterable[Stage], images: ImageStore, files: Mapping[str, Path], warp: Warp = NO_WARP
) -> Arrays:
    """Run image stages in this process, and return their merged outputs."""
    batch = Batch(images, warps=[warp])
    return merged((title_of(stage), stage.run(files, batch)) for stage in stages)


def describe_dataset(
    method: Method, dataset: "Dataset", rows: Indices, cache: StageCache, warp: Warp = NO_WARP
) -> Arrays:
    """Return a method's image stages for some rows, computing only those that the cache lacks."""

    def output(key: str, job: ImageJob) -> Arrays:
        if (stored := cache(key)) is None:
            return describe([job.stage], dataset.images.take(rows), job.files, warp)
        return {name: array[rows] for name, array in stored.items()}

    jobs = image_jobs(method, fetched_files(method), dataset.images_key, warp)
    return merged((title_of(job.stage), output(key, job)) for key, job in jobs.items())


def local_trial(
    method: Method,
    dataset: "Dataset",
    fold: Fold,
    seed: int,
    cache: StageCache = lambda key: None,
    test_warps: Iterable[Warp] = (),
) -> TrialRunner:
    """Return a trial that is ready to fit in this process, with all its stages computed."""
    rows = np.arange(len(dataset.samples))
    warps = dict.fromkeys([NO_WARP, *method.training_warps(), *test_warps])
    described = {warp: describe_dataset(method, dataset, rows, cache, warp) for warp in warps}
    parts = TrialData(Corpus.of(dataset.images, dataset.samples), described)
    return trial_on(method, parts, fold, seed, fetched_files(method))


def trial_on(
    method: Method, parts: TrialData, fold: Fold, seed: int, files: Mapping[str, Path]
) -> TrialRunner:
    """Return a trial on described data, with its fold stages computed in this process."""
    shared = [
        stage.run(files, parts.labelled(rows, warps=method.training_warps()), seed)
        for rows in fitted_rows(fold, refit=method.refit)
        if (stage := method.fold_stage())
    ]
    return TrialRunner(method, parts, fold, seed, shared, files)


def title_of(stage: Stage) -> str:
    """Return a stage's name for messages, such as `histograms(bins=24)`."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in stage.arguments.items())
    return f"{stage.function.__name__}({arguments})"


def merged(outputs: Iterable[tuple[str, Arrays]]) -> Arrays:
    """Merge the outputs of a method's image stages, each given with its stage's title.

    Two stages may share an output's name only if they give the same array, as equal stages do.
    """
    arrays: dict[str, NDArray[Any]] = {}
    titles: dict[str, str] = {}
    for title, output in outputs:
        for name, array in output.items():
            if name in arrays and not np.array_equal(arrays[name], array, equal_nan=True):
                raise InputError(
                    f"The image stages {titles[name]} and {title} both name an output {name!r}. "
                    "Give each output its own name."
                )
            arrays[name], titles[name] = array, title
    return arrays


def concatenated(title: str, chunks: Sequence[Arrays]) -> Arrays:
    """Join one stage's outputs for consecutive chunks of images into its output for all."""
    first, *others = ({n: (a.dtype, a.shape[1:]) for n, a in each.items()} for each in chunks)
    for other in others:
        if other != first:
            raise InputError(
                f"The image stage {title} gave {_layout(first)} for some images and "
                f"{_layout(other)} for others. "
                "Names, types and the shape of a row must not depend on the images."
            )
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in first}


def _layout(rows: Mapping[str, tuple[object, object]]) -> str:
    each = (f"{name!r} as {dtype} rows of shape {shape}" for name, (dtype, shape) in rows.items())
    return ", ".join(sorted(each)) or "nothing"
