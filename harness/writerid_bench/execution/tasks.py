"""Ray tasks with retries and a time limit that counts only the time for which they run."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError

from writerid_bench.execution.cluster import Cluster
from writerid_bench.execution.resources import Share
from writerid_bench.execution.work import Fault, announced_attempt
from writerid_bench.sweep.sections import Resources

QUEUED_PER_CPU = 16
"""Enough to keep workers busy. Each look at Ray's queue takes longer the more it holds."""

Call = tuple[Any, ...]
"""The arguments of `attempt`."""

# A retry of Ray's own would wait in the queue again while its clock ran.
_remote = ray.remote(max_retries=0)(announced_attempt)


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
            cluster.require(Share())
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
            if isinstance(output, Fault) and output.passing and task.losses < limits.retries:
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
        return Fault(f"{error}\nThe stage's worker died.", passing=True)
