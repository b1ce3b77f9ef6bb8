"""The decisions of a run: what is pending, what may start, and what to prune, stop or retry.

The scheduler knows nothing of Ray. `task_queue.py` finds room for its tasks, `dispatch.py` runs
them and reports back, and `workspace/writer.py` writes the files.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from writerid_bench.arrays import Arrays
from writerid_bench.errors import RunError
from writerid_bench.execution.chunks import chunks_of, joined_chunks
from writerid_bench.execution.failures import GpuMemoryFailure, MemoryFailure
from writerid_bench.execution.resources import (
    Machine,
    TrialResources,
    describe_machines,
    resources_by_entry,
    stage_resources,
)
from writerid_bench.execution.task_queue import Job, Task, TaskQueue
from writerid_bench.planning.pending_work import PendingWork, RunStatus, TrialJob, pending_work_of
from writerid_bench.planning.plan import record_of
from writerid_bench.progress import Progress
from writerid_bench.trials.fit import Epoch
from writerid_bench.trials.stages import ImageJob, title_of
from writerid_bench.trials.tasks import StageOutput, TrialOutput
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.writer import ResultWriter

LOST_NODE_SECONDS = 60
"""How long a cluster has to regain the nodes that the work needs."""
AUTOSCALER_SECONDS = 1800
"""How long an autoscaler has to provide a node, which may include pulling a large image."""

IMAGE_STAGES, FOLD_STAGES, TRIALS = "image stages", "fold stages", "trials"


@dataclass
class _Node:
    """A job in the graph of which trials and stages need which stages."""

    job: Job
    position: int
    missing: set[str]
    """The keys of the stages that it still waits for."""
    chunks: list[StageOutput | Failure | None] = field(default_factory=list)
    """What each task of a stage has returned so far."""
    timed_out: bool = False


class Scheduler:
    """Decides which stages and trials of a plan run when, and what becomes of what they return.

    Call `next_task` until it returns None, and again after each `finish`, until `done`.
    `on_stage_output` receives each stage's key and arrays before any task that needs them starts.
    """

    def __init__(
        self,
        pending: PendingWork,
        writer: ResultWriter,
        progress: Progress,
        machines: Callable[[], Sequence[Machine]],
        on_stage_output: Callable[[str, Arrays], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.pending, self.status = pending, RunStatus()
        self._plan, self._writer, self._progress = pending.plan, writer, progress
        self._machines, self._on_stage_output, self._clock = machines, on_stage_output, clock
        self._limits = self._plan.sweep.resources
        self._by_entry = resources_by_entry(self._plan, machines())
        self._gpu_memory: dict[str, float] = {}
        self._queue = TaskQueue()
        self._nodes: dict[str, _Node] = {}
        self._dependents = defaultdict[str, list[str]](list)
        self._stage_seconds: dict[str, float] = {}
        self._stage_failures: dict[str, Failure] = {}
        self._short_since = math.inf
        self._add_pending()

    @property
    def done(self) -> bool:
        """Whether every trial of the plan has results, has failed or has been pruned."""
        return not self.pending.trials

    def next_task(self) -> Task | None:
        """Return a task that should start now, or None if the rest must wait."""
        while not self.done:
            if not self._queue:
                self._next_round()
            elif not (task := self._queue.start(self._machines())):
                break
            elif self._still_needed(task):
                return task
        return None

    def started(self, task: Task) -> None:
        """Start a task's time limit. Call it once the task has its worker and its GPUs."""
        task.deadline = self._clock() + (self._limits.time_limit_seconds or math.inf)

    def overdue(self) -> list[Task]:
        """Return, once each, the tasks to kill for passing the time limit. `finish` them after.

        One overdue chunk ends all of its stage's tasks, since the others would hang as well.
        """
        now, running = self._clock(), self._queue.running
        late = {t.key for t in running if t.deadline < now and not self._nodes[t.key].timed_out}
        for key in late:
            self._nodes[key].timed_out = True
        return [task for task in running if task.key in late]

    def require_nodes(self, autoscaled: Sequence[Machine] | None = None) -> None:
        """Raise RunError if a task has long had no node to run on. Ray would wait for ever.

        `autoscaled` holds the live nodes, if an autoscaler is to provide the rest.
        """
        machines, limit, cure = self._machines(), LOST_NODE_SECONDS, "Start the lost nodes again."
        if autoscaled is not None:
            machines, limit, cure = autoscaled, AUTOSCALER_SECONDS, "See the autoscaler's log."
        unmet = [each for each in self._queue.reserved if not each.max_concurrent(machines)]
        if unmet and autoscaled is not None and self._short_since == math.inf:
            self._progress.say(f"Waiting for the autoscaler to provide {unmet[0]}")
        self._short_since = min(self._short_since, self._clock()) if unmet else math.inf
        if self._clock() - self._short_since > limit:
            raise RunError(
                f"The work needs {unmet[0]}, and for {limit} seconds Ray has had only "
                f"{describe_machines(machines)}. {cure}"
            )

    def report_gpu_memory(self, task: Task, fraction: float) -> None:
        """Take the fraction of a GPU that a trial has needed, and pack its entry's others by it."""
        assert isinstance(task.job, TrialJob)
        entry = task.job.trial.configuration.entry
        if task.stored_fit or fraction <= self._gpu_memory.get(entry, 0):
            return
        self._gpu_memory[entry] = fraction
        packed = resources_by_entry(self._plan, self._machines(), self._gpu_memory)
        self._by_entry[entry] = packed[entry]
        for waiting in self._queue.withdraw(lambda each: each.is_trial and not each.retries):
            waiting.resources = self._resources(waiting.job)
            self._queue.add(waiting)

    def report_epoch(self, task: Task, epoch: Epoch) -> bool:
        """Take a trial's epoch, and return whether the trial goes on. If not, it is now pruned."""
        assert isinstance(task.job, TrialJob)
        trial = task.job.trial
        self._writer.write_checkpoint(trial, epoch)
        values = "".join(f", {name} {value:.3g}" for name, value in epoch.values.items())
        self._progress.detail(str(trial), f"epoch {epoch.number}{values}")
        searches = list(self._plan.searches_with(trial))
        for search in searches:
            if pruned := search.prune_if_behind(trial, epoch):
                self._writer.write_pruned(search.pruning_key(trial.configuration.key), pruned)
        if any(trial.configuration.key not in search.pruned for search in searches):
            return True
        self._end(task)
        self._writer.clean_up(trial)
        self.status.pruned.add(trial.key)
        self._progress.advance(f"{trial}: pruned after epoch {epoch.number}")
        return False

    def finish(self, task: Task, returned: TrialOutput | StageOutput | Failure) -> None:
        """Take what a task has returned, or the failure that ended it."""
        self._end(task)
        if isinstance(returned, Failure) and self._nodes[task.key].timed_out:
            subject = "The trial ran past its" if task.is_trial else "A stage ran past the"
            limit = self._limits.time_limit_seconds
            returned = Failure(traceback=f"{subject} time limit of {limit:g} seconds.")
        if isinstance(returned, Failure) and self._retry(task, returned):
            return
        if not isinstance(task.job, TrialJob):
            assert not isinstance(returned, TrialOutput)
            self._finish_chunk(task, returned)
        elif isinstance(returned, TrialOutput):
            self._finish_trial(task.job, returned)
        else:
            assert isinstance(returned, Failure)
            self._fail_trial(task.job, returned)

    def _retry(self, task: Task, failure: Failure) -> bool:
        """Requeue a task that lost its worker or lacked memory, and return whether it did.

        A method's own error and a passed time limit would only happen again.
        """
        short = isinstance(failure, GpuMemoryFailure) and 0 < task.resources.gpus < 1
        # A fraction that the user has not asked for must never cost them a trial.
        packed = short and task.is_trial and self._limits.gpus_per_trial is None
        if task.retries >= self._limits.retries and not packed:
            return False
        if isinstance(failure, MemoryFailure):
            # Beside the same tasks it would be killed again at once, so it takes a node's CPUs.
            able = [each.cpus for each in self._machines() if task.resources.max_concurrent([each])]
            task.resources = replace(task.resources, cpus=min(able, default=1))
        if failure.retryable:
            message = "its worker was lost; trying again"
        elif short:
            task.resources = replace(task.resources, gpus=1)
            message = "it ran out of GPU memory; trying again on a whole GPU"
        else:
            return False
        if isinstance(task.job, TrialJob):
            self._progress.say(f"{task.job.trial}: {message}")
        task.retries += 1
        self._queue.add(task)
        return True

    def _end(self, task: Task) -> None:
        self._queue.end(task)
        task.deadline, task.stored_fit = math.inf, None
        if isinstance(task.job, TrialJob):
            self._progress.detail(str(task.job.trial), None)

    def _next_round(self) -> None:
        """An adaptive search draws its next trials only once the last ones have ended."""
        self._plan.advance()
        self._writer.write_record(record_of(self._plan))
        self.pending = pending_work_of(self._plan, self._writer.workspace, self.status.failed)
        if not self.done:
            self._add_pending()

    def _add_pending(self) -> None:
        pending = self.pending
        stages = self._load_cached(IMAGE_STAGES, pending.image_stages)
        stages |= self._load_cached(FOLD_STAGES, pending.fold_stages)
        self._progress.begin(TRIALS, len(pending.counted), pending.cached)
        self._nodes = {}
        # A configuration's folds run together, so that MLflow's run of it is written only once.
        order = {j.trial.configuration.key: n for n, j in enumerate(pending.trials)}
        jobs = sorted(pending.trials, key=lambda job: order[job.trial.configuration.key])
        # Stages run in the order of the trials that need them, and GPU trials must not wait.
        for job in sorted(jobs, key=lambda job: not self._resources(job).gpus):
            self._add_node(job.trial.key, job, stages)
        for key in [key for key, node in self._nodes.items() if not node.missing]:
            self._release(key)

    def _load_cached(self, phase: str, jobs: Mapping[str, Job]) -> dict[str, Job]:
        """Load the stages that are cached, and return those that must still run."""
        new = [k for k in jobs if k not in self._stage_seconds and k not in self._stage_failures]
        needed = {}
        for key in new:
            if output := self._writer.cached_stage(key):
                self._publish(key, output)
            else:
                needed[key] = jobs[key]
        self._progress.begin(phase, len(needed), len(new) - len(needed))
        return needed

    def _add_node(self, key: str, job: Job, stages: Mapping[str, Job]) -> None:
        missing = [each for each in dict.fromkeys(_inputs(job)) if each in stages]
        for each in missing:
            self._dependents[each].append(key)
            if each not in self._nodes:
                self._add_node(each, stages[each], stages)
        self._nodes[key] = _Node(job, len(self._nodes), set(missing))

    def _release(self, key: str) -> None:
        """Queue the tasks of a job whose stages have all ended, or fail it if one has failed."""
        node = self._nodes[key]
        job = node.job
        failure = next(filter(None, map(self._stage_failures.get, _inputs(job))), None)
        if failure and isinstance(job, TrialJob):
            self._fail_trial(job, failure)
        elif failure:
            self._finish_stage(key, failure)
        else:
            resources = self._resources(job)
            images, on_gpu = self._plan.corpus.images, bool(resources.gpus)
            chunks = chunks_of(images, on_gpu=on_gpu) if isinstance(job, ImageJob) else [None]
            node.chunks = [None] * len(chunks)
            for number, rows in enumerate(chunks):
                self._queue.add(Task(key, job, resources, (node.position, number), rows))

    def _resources(self, job: Job) -> TrialResources:
        if not isinstance(job, TrialJob):
            return stage_resources(job.stage, self._limits, self._machines())
        return self._by_entry[job.trial.configuration.entry] if job.counted else TrialResources()

    def _still_needed(self, task: Task) -> bool:
        """End a task that was about to start, if it has been overtaken while it waited."""
        job = task.job
        if not isinstance(job, TrialJob):
            if timed_out := self._nodes[task.key].timed_out:
                self.finish(task, Failure(traceback="Another chunk has timed out."))
            return not timed_out
        searches = self._plan.searches_with(job.trial)
        if job.control or any(search.wants(job.trial) for search in searches):
            task.stored_fit = self._writer.stored_fit(job.trial)
            # If the stored fit was damaged, the next round has the stages to fit it again.
            if task.stored_fit or not job.fitted:
                return True
        self._end(task)
        self._progress.advance()
        return False

    def _finish_chunk(self, task: Task, returned: StageOutput | Failure) -> None:
        assert not isinstance(task.job, TrialJob)
        node = self._nodes[task.key]
        node.chunks[task.position[1]] = returned
        if all(node.chunks):
            chunks, node.chunks = node.chunks, []
            self._finish_stage(task.key, joined_chunks(title_of(task.job.stage), chunks))

    def _finish_stage(self, key: str, output: StageOutput | Failure) -> None:
        if isinstance(output, Failure):
            self._stage_failures[key] = output
        else:
            self._writer.write_stage(key, output)
            self._publish(key, output)
        is_image_stage = isinstance(self._nodes[key].job, ImageJob)
        self._progress.advance_phase(IMAGE_STAGES if is_image_stage else FOLD_STAGES)
        for dependent in self._dependents.pop(key):
            self._nodes[dependent].missing.remove(key)
            if not self._nodes[dependent].missing:
                self._release(dependent)

    def _publish(self, key: str, output: StageOutput) -> None:
        self._stage_seconds[key] = output.seconds
        self._on_stage_output(key, output.arrays)

    def _finish_trial(self, job: TrialJob, output: TrialOutput) -> None:
        if output.newly_fitted:
            output.fit.notes.stage_seconds = {key: self._stage_seconds[key] for key in job.stages}
        self._writer.write_results(job.trial, job.warps, output)
        for search in self._plan.searches_with(job.trial):
            search.charge_budget(job.trial)
        if job.counted:
            self.status.computed.add(job.trial.key)
            ranks = output.fit.validation.ranks
            outcome = f"validation {np.mean(ranks == 1):.1%}" if len(ranks) else "done"
            self._progress.advance(f"{job.trial}: {outcome}")

    def _fail_trial(self, job: TrialJob, failure: Failure) -> None:
        self._writer.write_failure(job.trial, failure)
        self.status.failed[job.trial.key] = job.trial, failure
        tell = self._progress.advance if job.counted else self._progress.say
        tell(f"{job.trial}: FAILED: {failure.reason}")


def _inputs(job: Job) -> list[str]:
    """The keys of the stages whose outputs a job reads."""
    if isinstance(job, ImageJob):
        return []
    image_stages = [key for keys in job.described.values() for key in keys]
    return [*image_stages, *job.shared] if isinstance(job, TrialJob) else image_stages
