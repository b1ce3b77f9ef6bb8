"""Running the stages that trials share, and keeping their output at hand."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np
import ray
from ray.exceptions import RayError

from writerid_bench.arrays import Arrays
from writerid_bench.evaluation.parts import Corpus
from writerid_bench.execution.work import (
    PartsByReference,
    Reference,
    attempt,
    run_fold_stage,
    run_image_stage,
)
from writerid_bench.progress import Progress
from writerid_bench.results.cache import ArrayCache
from writerid_bench.sweep.agenda import Agenda, Descriptions, FoldJob, ImageJob

IMAGES_PER_TASK = 512

Job = TypeVar("Job")

_task: Callable[..., Reference] = ray.remote(attempt).remote


class SharedStages:
    def __init__(self, agenda: Agenda, cache: ArrayCache, progress: Progress) -> None:
        self._agenda, self._cache, self._progress = agenda, cache, progress
        dataset = agenda.plan.benchmark.dataset
        self._corpus = ray.put(Corpus.of(dataset.images, dataset.samples))
        self._failures: dict[str, str] = {}
        self.outputs: dict[str, Reference] = {}

    def run(self) -> None:
        self._run("image stages", self._agenda.image_stages, self._start_image_stage)
        self._run("fold stages", self._agenda.fold_stages, self._start_fold_stage)

    def parts(self, described: Descriptions) -> PartsByReference:
        outputs = {warp: [self.outputs[key] for key in keys] for warp, keys in described.items()}
        return PartsByReference(self._corpus, outputs)

    def failure(self, described: Descriptions, shared: Iterable[str] = ()) -> str | None:
        """The traceback of the first of these stages that failed."""
        keys = [*(key for keys in described.values() for key in keys), *shared]
        return next((self._failures[key] for key in keys if key in self._failures), None)

    def _start_image_stage(self, job: ImageJob) -> list[Reference]:
        images = self._agenda.plan.benchmark.dataset.images
        chunks = np.array_split(np.arange(len(images)), math.ceil(len(images) / IMAGES_PER_TASK))
        return [_task(run_image_stage, job.stage, images.take(rows), job.warp) for rows in chunks]

    def _start_fold_stage(self, job: FoldJob) -> list[Reference]:
        if self.failure(job.described):
            return []
        return [_task(run_fold_stage, job.stage, self.parts(job.described), job.rows, job.seed)]

    def _run(
        self, title: str, jobs: Mapping[str, Job], start: Callable[[Job], list[Reference]]
    ) -> None:
        running = {}
        for key, job in jobs.items():
            if (stored := self._cache.get(key)) is not None:
                self.outputs[key] = ray.put(stored)
            elif tasks := start(job):
                running[key] = tasks
        self._progress.begin(title, len(running), cached=len(jobs) - len(running))
        for key in list(running):
            output = _joined(running.pop(key))
            if isinstance(output, str):
                self._failures[key] = output
            else:
                self._cache.put(key, output)
                self.outputs[key] = ray.put(output)
            self._progress.advance()


def _joined(tasks: list[Reference]) -> Arrays | str:
    """The rows of all the tasks in order, or else a traceback."""
    try:
        chunks = ray.get(tasks)
    except RayError as error:
        return f"{error}\nThe stage's worker died."
    if failures := [chunk for chunk in chunks if isinstance(chunk, str)]:
        return failures[0]
    if len(chunks) == 1:
        return dict(chunks[0])
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
