"""Running the stages that trials share."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError

from writerid_bench.config.sweep_file import Resources
from writerid_bench.errors import InputError
from writerid_bench.execution.cluster import Cluster
from writerid_bench.execution.object_refs import ObjectRefs
from writerid_bench.execution.resources import TrialResources
from writerid_bench.execution.worker import (
    Fault,
    Timed,
    announced_attempt,
    run_fold_stage,
    run_image_stage,
)
from writerid_bench.planning.pending_work import PendingWork
from writerid_bench.progress import Progress
from writerid_bench.trials.stages import (
    Descriptions,
    FoldJob,
    ImageJob,
    concatenated,
    title_of,
)
from writerid_bench.workspace.workspace import ArrayCache

IMAGES_PER_TASK = 512
PIXELS_PER_TASK = 100_000_000


QUEUED_PER_CPU = 16
"""Enough to keep workers busy. Each look at Ray's queue takes longer the more it holds."""

Call = tuple[Any, ...]
"""The arguments of `attempt`."""

# A retry of Ray's own would wait in the queue again while its clock ran.
_remote = ray.remote(max_retries=0)(announced_attempt)


class SharedStages:
    def __init__(
        self,
        cluster: Cluster,
        refs: ObjectRefs,
        cache: ArrayCache,
        limits: Resources,
        progress: Progress,
    ) -> None:
        self._cluster, self._refs, self._cache = cluster, refs, cache
        self._limits, self._progress = limits, progress
        self._faults: dict[str, Fault] = {}
        self.seconds: dict[str, float] = {}
        """What each took when it was computed."""

    def run(self, pending_work: PendingWork) -> None:
        self._run("image stages", pending_work.image_stages, self._image_calls)
        self._run("fold stages", pending_work.fold_stages, self._fold_calls)

    def fault(self, described: Descriptions, shared: Iterable[str] = ()) -> Fault | None:
        """That of the first of these stages that failed."""
        keys = [*(key for keys in described.values() for key in keys), *shared]
        return next((self._faults[key] for key in keys if key in self._faults), None)

    def _image_calls(self, job: ImageJob) -> list[Call]:
        images, files = self._refs.images, self._refs.files(job.files)
        pixels = images.boxes[:, 1:].prod(axis=1).sum()
        tasks = math.ceil(max(len(images) / IMAGES_PER_TASK, pixels / PIXELS_PER_TASK))
        code, stage = job.code, self._refs.packed(job.stage, job.method_module)
        return [
            (code, run_image_stage, stage, files, images.take(rows), job.warp)
            for rows in np.array_split(np.arange(len(images)), min(tasks, len(images)))
        ]

    def _fold_calls(self, job: FoldJob) -> list[Call]:
        if self.fault(job.described):
            return []
        files, parts = self._refs.files(job.files), self._refs.parts(job.described)
        stage = self._refs.packed(job.stage, job.method_module)
        return [(job.code, run_fold_stage, stage, files, parts, job.rows, job.seed)]

    def _run[Job: StageJob](
        self, title: str, jobs: Mapping[str, Job], calls_of: Callable[[Job], list[Call]]
    ) -> None:
        running, outputs, titles = {}, self._refs.stages, self._refs.titles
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


@dataclass
class _Task:
    group: str
    position: int
    losses: int = 0
    started: float | None = None

    @property
    def seconds(self) -> float:
        """For how long it has been running."""
        return 0 if self.started is None else time.monotonic() - self.started


def run_groups(
    groups: Mapping[str, Sequence[Call]], cluster: Cluster, limits: Resources
) -> Iterator[tuple[str, list[Any]]]:
    """Runs every call, and gives each group as it ends, with what its calls returned in order.

    A call that passes the time limit ends its whole group, which then has only a Fault.
    """
    limit = limits.time_limit_seconds or math.inf
    waiting = deque(_Task(group, at) for group in groups for at in range(len(groups[group])))
    returned: dict[str, dict[int, Any]] = {group: {} for group in groups}
    tasks: dict[Any, _Task] = {}
    while waiting or tasks:
        cpus = max(1, sum(machine.cpus for machine in cluster.machines()))
        while waiting and len(tasks) < QUEUED_PER_CPU * cpus:
            task = waiting.popleft()
            tasks[_remote.remote(*groups[task.group][task.position])] = task
        if not ray.wait(list(tasks), timeout=1)[0]:
            cluster.require(TrialResources())
        ready, unready = ray.wait(list(tasks), num_returns=len(tasks), timeout=0)

        for group in {tasks[each].group for each in unready if tasks[each].seconds > limit}:
            waiting = deque(task for task in waiting if task.group != group)
            for stream in [stream for stream, task in tasks.items() if task.group == group]:
                _cancel(stream)
                del tasks[stream]
            yield group, [Fault(f"A stage ran past the time limit of {limit:g} seconds.")]

        for stream in filter(tasks.__contains__, ready):
            if (output := _next(stream)) is None:
                tasks[stream].started = time.monotonic()
                continue
            task = tasks.pop(stream)
            if isinstance(output, Fault) and output.retryable and task.losses < limits.retries:
                waiting.appendleft(_Task(task.group, task.position, task.losses + 1))
                continue
            returned[task.group][task.position] = output
            if len(returned[task.group]) == len(groups[task.group]):
                done = returned.pop(task.group)
                yield task.group, [done[position] for position in sorted(done)]


def _cancel(stream: Any) -> None:
    # Ray can abort the driver if a task ends as it is cancelled, so this is done only at need.
    if not ray.wait([stream.completed()], timeout=0)[0]:
        ray.cancel(stream, force=True)


def _next(stream: Any) -> Any:
    try:
        return ray.get(next(stream))
    except RayError as error:
        return Fault(f"{error}\nThe stage's worker died.", retryable=True)
