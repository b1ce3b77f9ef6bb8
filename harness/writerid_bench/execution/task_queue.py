"""The tasks that are ready to run, and which of them the machines have room for next."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.execution.resources import Machine, TrialResources, gpus_in_use
from writerid_bench.planning.pending_work import TrialJob
from writerid_bench.trials.stages import FoldJob, ImageJob

type Job = TrialJob | ImageJob | FoldJob


@dataclass(eq=False)
class Task:
    """The work that one worker is given: a trial, a fold stage, or a chunk of an image stage."""

    key: str
    """The key of the trial or stage."""
    job: Job
    resources: TrialResources
    position: tuple[int, int]
    """The job's position in the order of work, and the chunk's number within the job."""
    rows: Indices | None = None
    """The images of an image stage's chunk."""
    stored_fit: Arrays | None = None
    """The fit of a running trial that only needs scoring."""
    retries: int = 0
    deadline: float = math.inf

    @property
    def is_trial(self) -> bool:
        """Whether the task is a trial rather than a stage."""
        return isinstance(self.job, TrialJob)

    def __lt__(self, other: "Task") -> bool:
        return self.position < other.position


class TaskQueue:
    """Holds the tasks that are ready, and starts as many as the machines have room for."""

    def __init__(self) -> None:
        self.running: set[Task] = set()
        self.reserved = Counter[TrialResources]()
        """How many running tasks hold each kind of reservation."""
        self._heaps = defaultdict[tuple[bool, TrialResources], list[Task]](list)

    def __bool__(self) -> bool:
        return bool(self.running) or any(self._heaps.values())

    def add(self, task: Task) -> None:
        """Queue a task whose inputs are ready."""
        heapq.heappush(self._heaps[task.is_trial, task.resources], task)

    def withdraw(self, chosen: Callable[[Task], bool]) -> list[Task]:
        """Take the chosen tasks out of the queue, if they have not started, and return them."""
        withdrawn = [task for heap in self._heaps.values() for task in heap if chosen(task)]
        for heap in self._heaps.values():
            heap[:] = sorted(task for task in heap if not chosen(task))
        return withdrawn

    def start(self, machines: Sequence[Machine]) -> Task | None:
        """Return the most urgent task that fits beside the running ones, and count it as running.

        With nothing running, a task starts even without room, and Ray waits for a node.
        """
        first = sorted((heap[0] for heap in self._heaps.values() if heap), key=self._priority)
        task = self._first_that_fits(first, machines)
        if not task and first and not self.running:
            task = first[0]
        if task:
            heapq.heappop(self._heaps[task.is_trial, task.resources])
            self.running.add(task)
            self.reserved[task.resources] += 1
        return task

    def end(self, task: Task) -> None:
        """Free the resources of a task that was running."""
        self.running.remove(task)
        self.reserved -= Counter([task.resources])

    def _priority(self, task: Task) -> tuple[float, ...]:
        """GPU work goes first, then one CPU trial, then CPU stages, then the other CPU trials.

        Stages unblock trials, and a worker for trials takes seconds to start. If all trials went
        before stages, such workers would be started and dropped whenever a stage ended.
        """
        wanted = task.resources
        if wanted.gpus:
            return 0, task.is_trial, -wanted.gpus * wanted.workers, -wanted.cpus
        if task.is_trial:
            has_worker = any(each.is_trial and not each.resources.gpus for each in self.running)
            return 3 if has_worker else 1, -wanted.cpus
        return (2,)

    def _first_that_fits(self, tasks: Sequence[Task], machines: Sequence[Machine]) -> Task | None:
        free_cpus = sum(machine.cpus for machine in machines)
        free_cpus -= sum(each.cpus * each.workers * n for each, n in self.reserved.items())
        gpus = sum(machine.gpus for machine in machines if machine.cpus)
        for task in tasks:
            wanted = task.resources
            if self.reserved[wanted] >= wanted.max_concurrent(machines):
                continue
            if wanted.gpus and gpus_in_use(self.reserved + Counter([wanted])) > gpus:
                continue
            if wanted.cpus * wanted.workers <= free_cpus:
                return task
            if wanted.gpus:
                # A GPU is idle for want of CPUs, so those that come free are kept for it.
                break
        return None
