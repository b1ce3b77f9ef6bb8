"""Dividing an image stage into chunks of images, one to a task, and joining what they return."""

import math
from collections.abc import Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.image_store import ImageStore
from writerid_bench.errors import InputError
from writerid_bench.trials.stages import concatenated
from writerid_bench.trials.tasks import StageOutput
from writerid_bench.workspace.records import Failure

IMAGES_PER_TASK = 512
PIXELS_PER_TASK = 100_000_000
GPU_TASK_SCALE = 8
"""How many times larger a GPU stage's tasks are, since each starts a process of its own."""


def chunks_of(images: ImageStore, *, on_gpu: bool) -> Sequence[Indices | None]:
    """Return the rows that each task of an image stage describes."""
    pixels = images.boxes[:, 1:].prod(axis=1).sum()
    tasks = max(len(images) / IMAGES_PER_TASK, pixels / PIXELS_PER_TASK)
    tasks = math.ceil(tasks / (GPU_TASK_SCALE if on_gpu else 1))
    return np.array_split(np.arange(len(images)), min(tasks, len(images)))


def joined_chunks(
    title: str, chunks: Sequence[StageOutput | Failure | None]
) -> StageOutput | Failure:
    """Return one stage's output from those of its chunks, or else the first chunk's failure."""
    if failure := next((each for each in chunks if isinstance(each, Failure)), None):
        return failure
    outputs = [each for each in chunks if isinstance(each, StageOutput)]
    if len(outputs) == 1:
        return outputs[0]
    try:
        arrays = concatenated(title, [each.arrays for each in outputs])
    except InputError as error:
        return Failure(traceback=str(error))
    return StageOutput(arrays, sum(each.seconds for each in outputs))
