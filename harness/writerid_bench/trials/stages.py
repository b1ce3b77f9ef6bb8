"""Putting the outputs of image stages together: a stage's chunks, and a method's stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.data.image_store import ImageStore
from writerid_bench.errors import InputError
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Batch, Method, Stage
from writerid_bench.nn import weights
from writerid_bench.protocols.fold import Fold
from writerid_bench.trials.keys import Code
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.trial_data import TrialData, fitted_rows

Descriptions = dict[Warp, list[str]]
"""The keys of a method's image stages under each warp."""


def title_of(stage: Stage) -> str:
    """How messages name a stage, such as `histograms(bins=24)`."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in stage.arguments.items())
    return f"{stage.function.__name__}({arguments})"


def merged(outputs: Iterable[tuple[str, Arrays]]) -> Arrays:
    """The outputs of a method's image stages, each given with its stage's title, as one set.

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
    """One stage's output for all images, from its outputs for consecutive chunks of them."""
    first, *others = map(_layout, chunks)
    if other := next((each for each in others if each != first), None):
        raise InputError(
            f"The image stage {title} gave {first} for some images and {other} for others. "
            "Names, types and the shape of a row must not depend on the images."
        )
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _layout(chunk: Arrays) -> str:
    each = (f"{name!r} as {a.dtype} rows of shape {a.shape[1:]}" for name, a in chunk.items())
    return ", ".join(sorted(each)) or "nothing"


def describe(
    stages: Iterable[Stage], images: ImageStore, files: Mapping[str, Path], warp: Warp = NO_WARP
) -> Arrays:
    """What a method's image stages give, with its pretrained files."""
    batch = Batch(images, warps=[warp])
    return merged((title_of(stage), stage.run(files, batch)) for stage in stages)


def fetched_files(method: Method) -> dict[str, Path]:
    return {name: weights.fetch(file) for name, file in method.pretrained_files().items()}


def trial_on(
    method: Method, parts: TrialData, fold: Fold, seed: int, files: Mapping[str, Path]
) -> TrialRunner:
    """With its fold stages computed."""
    shared = [
        stage.run(files, parts.batch(rows, method.training_warps()), seed)
        for rows in fitted_rows(fold, refit=method.refit)
        if (stage := method.fold_stage())
    ]
    return TrialRunner(method, parts, fold, seed, shared, files)


@dataclass(frozen=True)
class StageJob:
    stage: Stage
    files: Mapping[str, Path]
    method_module: str
    """The module of the method that declares it."""

    @property
    def code(self) -> Code:
        return Code.of(self.stage.function.__module__, TrialData.__module__, self.method_module)

    def key(self, *inputs: object) -> str:
        stage, files = self.stage, list(map(weights.content_key, self.files.values()))
        return key_of(self.code.key, stage.function.__qualname__, stage.arguments, files, inputs)


@dataclass(frozen=True)
class ImageJob(StageJob):
    warp: Warp


@dataclass(frozen=True)
class FoldJob(StageJob):
    rows: Indices
    seed: int
    described: Descriptions


def image_jobs(
    method: Method, files: Mapping[str, Path], images_key: str, warp: Warp
) -> dict[str, ImageJob]:
    module = type(method).__module__
    jobs = [ImageJob(stage, stage.among(files), module, warp) for stage in method.image_stages()]
    return {job.key(images_key, warp): job for job in jobs}
