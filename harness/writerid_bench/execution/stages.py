"""Running the stages that trials share."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np
import ray

from writerid_bench.errors import InputError
from writerid_bench.evaluation.stage_outputs import concatenated, title_of
from writerid_bench.execution.cluster import Cluster
from writerid_bench.execution.supplies import Supplies
from writerid_bench.execution.tasks import Call, run_groups
from writerid_bench.execution.work import Fault, Timed, run_fold_stage, run_image_stage
from writerid_bench.progress import Progress
from writerid_bench.results.cache import ArrayCache
from writerid_bench.sweep.agenda import Agenda, Descriptions, FoldJob, ImageJob, StageJob
from writerid_bench.sweep.sections import Resources

IMAGES_PER_TASK = 512
PIXELS_PER_TASK = 100_000_000

Job = TypeVar("Job", bound=StageJob)


class SharedStages:
    def __init__(
        self,
        cluster: Cluster,
        supplies: Supplies,
        cache: ArrayCache,
        limits: Resources,
        progress: Progress,
    ) -> None:
        self._cluster, self._supplies, self._cache = cluster, supplies, cache
        self._limits, self._progress = limits, progress
        self._faults: dict[str, Fault] = {}
        self.seconds: dict[str, float] = {}
        """What each took when it was computed."""

    def run(self, agenda: Agenda) -> None:
        self._run("image stages", agenda.image_stages, self._image_calls)
        self._run("fold stages", agenda.fold_stages, self._fold_calls)

    def fault(self, described: Descriptions, shared: Iterable[str] = ()) -> Fault | None:
        """That of the first of these stages that failed."""
        keys = [*(key for keys in described.values() for key in keys), *shared]
        return next((self._faults[key] for key in keys if key in self._faults), None)

    def _image_calls(self, job: ImageJob) -> list[Call]:
        images, files = self._supplies.images, self._supplies.files(job.files)
        pixels = images.boxes[:, 1:].prod(axis=1).sum()
        tasks = math.ceil(max(len(images) / IMAGES_PER_TASK, pixels / PIXELS_PER_TASK))
        code, stage = job.code, self._supplies.packed(job.stage, job.method_module)
        return [
            (code, run_image_stage, stage, files, images.take(rows), job.warp)
            for rows in np.array_split(np.arange(len(images)), min(tasks, len(images)))
        ]

    def _fold_calls(self, job: FoldJob) -> list[Call]:
        if self.fault(job.described):
            return []
        files, parts = self._supplies.files(job.files), self._supplies.parts(job.described)
        stage = self._supplies.packed(job.stage, job.method_module)
        return [(job.code, run_fold_stage, stage, files, parts, job.rows, job.seed)]

    def _run(
        self, title: str, jobs: Mapping[str, Job], calls_of: Callable[[Job], list[Call]]
    ) -> None:
        running, outputs, titles = {}, self._supplies.stages, self._supplies.titles
        new = [key for key in jobs if key not in outputs and key not in self._faults]
        for key in new:
            titles[key] = title_of(jobs[key].stage)
            timing = self._cache.get(f"{key}-seconds")
            if timing and (stored := self._cache.get(key)) is not None:
                outputs[key], self.seconds[key] = ray.put(stored), float(timing["seconds"].sum())
            elif calls := calls_of(jobs[key]):
                running[key] = calls
        self._progress.begin(title, len(running), cached=len(new) - len(running))
        for key, chunks in run_groups(running, self._cluster, self._limits):
            output = _joined(titles[key], chunks)
            if isinstance(output, Fault):
                self._faults[key] = output
            else:
                arrays, self.seconds[key] = output
                self._cache.put(key, arrays)
                self._cache.put(f"{key}-seconds", {"seconds": np.array([self.seconds[key]])})
                outputs[key] = ray.put(arrays)
            self._progress.advance()


def _joined(title: str, outputs: list[Timed | Fault]) -> Timed | Fault:
    """The rows of all of a stage's tasks in order, or the first fault."""
    done: list[Timed] = []
    for output in outputs:
        if isinstance(output, Fault):
            return output
        done.append(output)
    if len(done) == 1:
        return done[0]
    chunks, seconds = zip(*done, strict=True)
    try:
        return concatenated(title, chunks), sum(seconds)
    except InputError as error:
        return Fault(str(error))
