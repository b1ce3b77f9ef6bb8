"""A task's time limit, on a real Ray with one CPU."""

import time
from threading import Timer

import ray

from writerid_bench.config.sweep_file import Resources
from writerid_bench.execution.cluster import embedded
from writerid_bench.execution.resources import Machine
from writerid_bench.execution.stage_tasks import run_groups
from writerid_bench.trials.keys import Code

LIMIT = 3
CODE = Code.of(Code.__module__, Code.__module__)


def test_the_limit_counts_running_time_and_not_time_in_the_queue():
    groups = {
        "hung": [(CODE, time.sleep, 3600)] * 3,
        "quick": [(CODE, abs, -number) for number in range(40)],
    }
    with embedded(Machine(1, 0, 4)) as cluster:
        ray.get((taken := ray.util.placement_group([{"CPU": 1}])).ready())
        release = Timer(2 * LIMIT, ray.util.remove_placement_group, [taken])
        release.start()
        limits = Resources(time_limit_seconds=LIMIT)
        queued = dict(run_groups({"quick": groups["quick"]}, cluster, limits))
        ended = dict(run_groups(groups, cluster, limits))
    assert queued["quick"] == ended["quick"] == list(range(40))
    assert [fault.traceback for fault in ended["hung"]] == [
        f"A stage ran past the time limit of {LIMIT} seconds."
    ]
