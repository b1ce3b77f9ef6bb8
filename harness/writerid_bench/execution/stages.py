"""Running the stages that trials share."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import ray
from ray.exceptions import RayError

from writerid_bench.execution.cluster import Cluster
from writerid_bench.execution.resources import Share
from writerid_bench.execution.shipping import Reference
from writerid_bench.execution.supplies import Supplies
from writerid_bench.execution.work import Fault, Timed, attempt, run_fold_stage, run_image_stage
from writerid_bench.progress import Progress
from writerid_bench.results.cache import ArrayCache
from writerid_bench.sweep.agenda import Agenda, Descriptions, FoldJob, ImageJob
from writerid_bench.sweep.sections import Resources

IMAGES_PER_TASK = 512
PIXELS_PER_TASK = 100_000_000

Job = TypeVar("Job")

_attempt = ray.remote(attempt)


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
        self._time_limit, self._progress = limits.time_limit_seconds, progress
        self._task: Callable[..., Reference] = _attempt.options(max_retries=limits.retries).remote
        self._faults: dict[str, Fault] = {}
        self.seconds: dict[str, float] = {}
        """What each took when it was computed."""

    def run(self, agenda: Agenda) -> None:
        self._run("image stages", agenda.image_stages, self._start_image_stage)
        self._run("fold stages", agenda.fold_stages, self._start_fold_stage)

    def fault(self, described: Descriptions, shared: Iterable[str] = ()) -> Fault | None:
        """That of the first of these stages that failed."""
        keys = [*(key for keys in described.values() for key in keys), *shared]
        return next((self._faults[key] for key in keys if key in self._faults), None)

    def _start_image_stage(self, job: ImageJob) -> list[Reference]:
        images, files = self._supplies.images, self._supplies.files(job.files)
        pixels = images.boxes[:, 1:].prod(axis=1).sum()
        tasks = math.ceil(max(len(images) / IMAGES_PER_TASK, pixels / PIXELS_PER_TASK))
        return [
            self._task(job.code, run_image_stage, job.stage, files, images.take(rows), job.warp)
            for rows in np.array_split(np.arange(len(images)), min(tasks, len(images)))
        ]

    def _start_fold_stage(self, job: FoldJob) -> list[Reference]:
        if self.fault(job.described):
            return []
        files, parts = self._supplies.files(job.files), self._supplies.parts(job.described)
        return [self._task(job.code, run_fold_stage, job.stage, files, parts, job.rows, job.seed)]

    def _run(
        self, title: str, jobs: Mapping[str, Job], start: Callable[[Job], list[Reference]]
    ) -> None:
        running, outputs = {}, self._supplies.stages
        new = [key for key in jobs if key not in outputs and key not in self._faults]
        for key in new:
            timing = self._cache.get(f"{key}-seconds")
            if timing and (stored := self._cache.get(key)) is not None:
                outputs[key], self.seconds[key] = ray.put(stored), float(timing["seconds"].sum())
            elif tasks := start(jobs[key]):
                running[key] = tasks
        self._progress.begin(title, len(running), cached=len(new) - len(running))
        for key in list(running):
            output = self._joined(running.pop(key))
            if isinstance(output, Fault):
                self._faults[key] = output
            else:
                arrays, self.seconds[key] = output
                self._cache.put(key, arrays)
                self._cache.put(f"{key}-seconds", {"seconds": np.array([self.seconds[key]])})
                outputs[key] = ray.put(arrays)
            self._progress.advance()

    def _joined(self, tasks: list[Reference]) -> Timed | Fault:
        """The rows of all the tasks in order."""
        done: list[Timed] = []
        faults: list[Fault] = []
        for at, task in enumerate(tasks):
            if not self._ends_in_time(task):
                # Only now, since Ray can abort the driver if a task ends as it is cancelled.
                for each in ray.wait(tasks[at:], num_returns=len(tasks) - at, timeout=0)[1]:
                    ray.cancel(each, force=True)
                return Fault(f"A stage ran past the time limit of {self._time_limit:g} seconds.")
            if isinstance(output := _output(task), Fault):
                faults.append(output)
            else:
                done.append(output)
        if faults:
            return faults[0]
        if len(done) == 1:
            return done[0]
        chunks, seconds = zip(*done, strict=True)
        rows = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
        return rows, sum(seconds)

    def _ends_in_time(self, task: Reference) -> bool:
        start = time.monotonic()
        while not ray.wait([task], timeout=1)[0]:
            self._cluster.require(Share())
            if self._time_limit and time.monotonic() - start > self._time_limit:
                return False
        return True


def _output(task: Reference) -> Any:
    try:
        return ray.get(task)
    except RayError as error:
        return Fault(f"{error}\nThe stage's worker died.")
