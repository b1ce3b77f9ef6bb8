"""How full a mixed sweep keeps two nodes with two logical GPUs each: occupancy [ENCODERS]

The nodes are processes on this machine, and the networks are tiny and train on its CPUs. A GPU is
`assigned` from when the scheduler gives it to a task, and `running` once that task's worker has
started and imported torch.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.fitting import SMALL, TINY_ENCODER
from tests.slow.nodes import cluster
from writerid_bench import run_sweep
from writerid_bench.execution.scheduler import Scheduler
from writerid_bench.execution.task_queue import TaskQueue

NODES, CPUS, GPUS = 2, 4, 2


class Span(NamedTuple):
    start: float
    end: float
    gpus: float


def mixed_methods(encoders: int) -> list[dict]:
    rates = {"grid": [1e-4 * (1 + number) for number in range(encoders)]}
    encoder = TINY_ENCODER | {"diffusion_weight": 0, "learning_rate": rates}
    quick = {"normalise": False, "precision": "float32"}
    return [
        {"method": "style_svm", "styles": "none"},
        {"method": "fusion", "backbone": "test_resnet", "texture": 0, **quick},
        {"method": "diffusion_encoder", **encoder, **quick},
    ]


def occupancy(spans: Sequence[Span], gpus: int) -> tuple[float, float]:
    """Return the mean and the peak part of the GPUs in use, from the first start to the last."""
    first, last = min(span.start for span in spans), max(span.start for span in spans)
    used = sum(span.gpus * (min(span.end, last) - span.start) for span in spans)
    peak = max(sum(s.gpus for s in spans if s.start <= at.start < s.end) for at in spans)
    return used / (last - first) / gpus, peak / gpus


def main(encoders: int = 20) -> None:
    starts, spans = {"assigned": {}, "running": {}}, {"assigned": [], "running": []}
    start, started, end = TaskQueue.start, Scheduler.started, TaskQueue.end

    def on_assigned(queue, machines):
        starts["assigned"][task := start(queue, machines)] = time.monotonic()
        return task

    def on_running(scheduler, task):
        starts["running"][task] = time.monotonic()
        started(scheduler, task)

    def on_end(queue, task):
        for kind in spans:
            if task.resources.gpus and task in starts[kind]:
                spans[kind].append(Span(starts[kind][task], time.monotonic(), task.resources.gpus))
        end(queue, task)

    # Only trials with a time limit report when they start.
    sweep = {"name": "mixed", "dataset": SMALL, "resources": {"time_limit_seconds": 3600}}
    with (
        pytest.MonkeyPatch.context() as patch,
        cluster(patch) as ray,
        tempfile.TemporaryDirectory() as folder,
    ):
        patch.setattr(TaskQueue, "start", on_assigned)
        patch.setattr(Scheduler, "started", on_running)
        patch.setattr(TaskQueue, "end", on_end)
        for _ in range(NODES):
            ray.add_node(CPUS, GPUS)
        sweep["methods"] = mixed_methods(encoders)
        run_sweep(sweep, Path(folder, "runs"), folds=[0], address=ray.address, quiet=True)
    for kind, each in spans.items():
        mean, peak = occupancy(each, NODES * GPUS)
        seconds = max(span.start for span in each) - min(span.start for span in each)
        print(f"{kind}: {mean:.1%} over {seconds:.0f} s and {len(each)} tasks, at most {peak:.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
