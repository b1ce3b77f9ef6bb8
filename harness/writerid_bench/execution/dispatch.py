"""Carrying out the scheduler's decisions on Ray: stages as Ray tasks, trials through Ray Tune."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError

from writerid_bench.arrays import Arrays
from writerid_bench.execution.cluster import Cluster
from writerid_bench.execution.failures import MemoryFailure
from writerid_bench.execution.scheduler import Scheduler
from writerid_bench.execution.shipping import Packed, Reference, ShippedFile, ShippedImages
from writerid_bench.execution.task_queue import Task
from writerid_bench.execution.worker import WorkerCall, stage_task
from writerid_bench.imaging.warp import Warp
from writerid_bench.methods.importer import importers
from writerid_bench.planning.pending_work import PendingWork, TrialJob
from writerid_bench.progress import Progress
from writerid_bench.trials.provenance import hardware
from writerid_bench.trials.stages import Descriptions, FoldJob, ImageJob, title_of
from writerid_bench.trials.tasks import run_fold_stage, run_image_stage, run_trial
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.writer import ResultWriter, stored_fit

STARVED_SECONDS = 10
"""How long a stage may wait for resources that one of Tune's idle workers could be holding."""

# Ray's own retries are off, since the scheduler has the retry rule.
_cpu_stage_task = ray.remote(max_retries=0)(stage_task)
# CUDA learns once per process which GPUs it has, keeps memory on them, and never recovers from
# some errors. So each GPU task has a new process: Ray ends it after one call, and never gives a
# task a worker that was started with other variables.
_gpu_stage_task = ray.remote(
    max_retries=0, max_calls=1, runtime_env={"env_vars": {"WRITERID_GPU_WORKER": "1"}}
)(stage_task)


class Dispatcher:
    """Starts the tasks that the scheduler hands out, and tells it how the stages end.

    `tune_adapter.run_on_tune` drives it: it takes the trials from `trials`, and calls `poll`.
    """

    def __init__(
        self, pending: PendingWork, writer: ResultWriter, progress: Progress, cluster: Cluster
    ) -> None:
        self.cluster, self._writer, plan = cluster, writer, pending.plan
        self.trials = deque[Task]()
        """The trials that should start now, and that Tune has not taken yet."""
        self._stages: dict[Any, Task] = {}
        self._waiting_since: dict[Task, float] = {}

        modules = importers.keys() & {entry.kind.__module__ for entry in plan.sweep.methods}
        self._importers = {module: ray.put(importers[module]) for module in modules}
        images = plan.corpus.images if cluster.embedded else ShippedImages.of(plan.corpus.images)
        self._corpus = ray.put(replace(plan.corpus, images=images))
        self._folds = [ray.put(fold) for fold in plan.benchmark.split.folds]
        self._ship = cache(ShippedFile.of)
        self._outputs: dict[str, Reference] = {}
        self.scheduler = Scheduler(pending, writer, progress, cluster.machines, self._put_output)

    def poll(self, seconds: float) -> list[Task]:
        """Wait up to `seconds` for news of the stages, and start whatever the scheduler allows.

        Returns the trials that have passed their time limit, for the caller to kill.
        """
        if self._stages and ray.wait(list(self._stages), timeout=seconds)[0]:
            for stream in ray.wait(list(self._stages), num_returns=len(self._stages), timeout=0)[0]:
                self._read(stream)
        overdue = self.scheduler.overdue()
        for stream in [stream for stream, task in self._stages.items() if task in overdue]:
            # Ray can abort the driver if a task ends as it is cancelled, so only these are.
            if not ray.wait([stream.completed()], timeout=0)[0]:
                ray.cancel(stream, force=True)
            self._finish(stream, Failure(traceback="The stage was cancelled."))
        cluster = self.cluster
        self.scheduler.require_nodes(cluster.live_machines() if cluster.autoscaled else None)
        while task := self.scheduler.next_task():
            if task.is_trial:
                self.trials.append(task)
            else:
                self._submit(task)
        return [task for task in overdue if task.is_trial]

    def has_running_stages(self) -> bool:
        """Return whether any stage's task has been submitted and has not ended."""
        return bool(self._stages)

    def stages_starved(self) -> bool:
        """Return whether Ray has left a stage without a worker for longer than a start takes."""
        oldest = min(self._waiting_since.values(), default=math.inf)
        return time.monotonic() - oldest > STARVED_SECONDS

    def call_for(self, task: Task) -> WorkerCall:
        """Return what a worker needs to run a task, with its data put in Ray's object store."""
        job, resources = task.job, task.resources
        if isinstance(job, TrialJob):
            configuration = job.trial.configuration
            code, module = configuration.code, type(configuration.method).__module__
            work = self._trial(task, job)
        else:
            code, module, work = job.code, job.method_module, self._stage(task, job)
            # A stage has one thread even when it holds a whole node, so its output is the same.
            resources = replace(resources, cpus=1)
        return WorkerCall(code, resources, Packed.of(work, module, self._importers.get(module)))

    def _submit(self, task: Task) -> None:
        # Tune keeps one idle worker for the next trial, and Ray counts its CPUs as taken. On one
        # machine the scheduler's own count is enough, so stages can use them.
        cpus = 0 if self.cluster.embedded else task.resources.cpus
        remote = _gpu_stage_task if task.resources.gpus else _cpu_stage_task
        options = remote.options(num_cpus=cpus, num_gpus=task.resources.gpus)
        self._stages[options.remote(self.call_for(task))] = task
        self._waiting_since[task] = time.monotonic()

    def _read(self, stream: Any) -> None:
        try:
            returned = ray.get(next(stream))
        except OutOfMemoryError as error:
            reason = "Ray killed the stage, because its node ran out of memory."
            returned = MemoryFailure(traceback=f"{error}\n{reason}", retryable=True)
        except RayError as error:
            returned = Failure(traceback=f"{error}\nThe stage's worker died.", retryable=True)
        if returned is None:
            del self._waiting_since[self._stages[stream]]
            self.scheduler.started(self._stages[stream])
        else:
            # Until the task has ended, Ray would start another process for the next one.
            ray.wait([stream.completed()], timeout=1)
            self._finish(stream, returned)

    def _finish(self, stream: Any, returned: Any) -> None:
        task = self._stages.pop(stream)
        self._waiting_since.pop(task, None)
        self.scheduler.finish(task, returned)

    def _put_output(self, key: str, arrays: Arrays) -> None:
        self._outputs[key] = ray.put(arrays)

    def _trial(self, task: Task, job: TrialJob) -> Callable[..., Any]:
        trial, configuration = job.trial, job.trial.configuration
        source = None if task.stored_fit else configuration.source
        inputs: dict[str, Any] = {
            "method": configuration.method,
            "corpus": self._corpus,
            "described": self._described(job.described),
            "fold": self._folds[trial.fold],
            "seed": trial.seed,
            "shared": [self._outputs[key] for key in job.shared],
            "files": self._files(configuration.files),
            "warps": job.warps,
            "stored_fit": ray.put(task.stored_fit) if task.stored_fit else None,
            "source": ray.put(stored_fit(self._writer.workspace, source).model) if source else {},
            "checkpoints": {n: ray.put(c) for n, c in self._writer.checkpoints(trial).items()},
            "hardware": partial(hardware, task.resources.cpus, task.resources.workers),
        }
        return partial(run_trial, **inputs)

    def _stage(self, task: Task, job: ImageJob | FoldJob) -> Callable[..., Any]:
        inputs: list[Any] = [job.stage, self._files(job.files), self._corpus]
        if isinstance(job, ImageJob):
            inputs += task.rows, job.warp
            return partial(run_image_stage, *inputs)
        inputs += self._described(job.described), job.rows, job.seed
        return partial(run_fold_stage, *inputs)

    def _files(self, paths: Mapping[str, Path]) -> dict[str, Path | ShippedFile]:
        embedded = self.cluster.embedded
        return {name: path if embedded else self._ship(path) for name, path in paths.items()}

    def _described(self, described: Descriptions) -> dict[Warp, list[tuple[str, Reference]]]:
        stages = self.scheduler.pending.image_stages
        return {
            warp: [(title_of(stages[key].stage), self._outputs[key]) for key in keys]
            for warp, keys in described.items()
        }
