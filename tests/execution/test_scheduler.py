"""The scheduler's decisions, with the test playing the workers. Nothing here starts Ray."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from benchmarks.speed.occupancy import Span, mixed_methods, occupancy
from tests.execution.methods import entry
from tests.fitting import plan_of
from writerid_bench.errors import RunError
from writerid_bench.execution import chunks as chunking
from writerid_bench.execution import scheduler as scheduling
from writerid_bench.execution.failures import GpuMemoryFailure, MemoryFailure
from writerid_bench.execution.resources import Machine, TrialResources
from writerid_bench.execution.scheduler import Scheduler
from writerid_bench.execution.task_queue import Task, TaskQueue
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.progress import Progress
from writerid_bench.trials.fit import Epoch, Fit, Notes
from writerid_bench.trials.ranking import Ranking, Scored
from writerid_bench.trials.tasks import StageOutput, TrialOutput
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.writer import ResultWriter

LOST = Failure(traceback="The worker died.", retryable=True)
ERROR = Failure(traceback="ValueError: no")


class Run:
    """A scheduler with a clock and machines that the test sets. The control is already done."""

    def __init__(self, workspace, *methods, cpus=8, gpus=0, nodes=1, folds=(0,), **keys):
        self.now, self.machines, self.outputs = 0.0, [Machine(cpus, gpus, 64)] * nodes, {}
        plan = plan_of(workspace, folds, methods=list(methods), **keys)
        self.fold, pending = plan.benchmark.split.folds[0], pending_work_of(plan, workspace)
        self.scheduler = Scheduler(
            pending,
            ResultWriter(plan.benchmark, workspace),
            Progress(),
            lambda: self.machines,
            self.outputs.__setitem__,
            lambda: self.now,
        )

    def start(self):
        """Returns all the tasks that may start now, but for the control's, which it finishes."""
        tasks = []
        while task := self.scheduler.next_task():
            if name(task) in ("pen_and_paper", "control's stage"):
                self.succeed(task)
            else:
                tasks.append(task)
        return tasks

    def succeed(self, task):
        if not task.is_trial:
            rows = np.arange(1) if task.rows is None else task.rows
            self.scheduler.finish(task, StageOutput({"rows": rows}, 1.0))
            return
        validation, test = (
            Ranking(np.ones(len(rows), int), np.zeros(len(rows), int))
            for rows in (self.fold.validation, self.fold.test)
        )
        tests = [Scored(test, test.ranks)] * len(task.job.warps)
        self.scheduler.finish(task, TrialOutput(Fit({}, validation, Notes()), True, tests, "test"))

    def failures(self):
        return [failure.reason for _, failure in self.scheduler.status.failed.values()]


def name(task):
    if task.is_trial:
        return task.job.trial.configuration.entry
    function = task.job.stage.function.__name__
    known = {"describe": f"{task.job.stage.arguments.get('label')} stage", "learn": "fold stage"}
    return known.get(function, "control's stage")


def names(tasks):
    return list(map(name, tasks))


def test_the_scheduler_does_not_import_ray():
    program = f"import sys, {scheduling.__name__}; sys.exit('ray' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_configuration_s_folds_run_one_after_another(workspace):
    run = Run(workspace, entry(number={"grid": [1, 2]}), folds=[0, 1], cpus=16)
    started = [(t.job.trial.configuration.method.number, t.job.trial.fold) for t in run.start()]
    assert started == [(1, 0), (1, 1), (2, 0), (2, 1)]


def test_a_trial_starts_as_soon_as_its_own_stages_are_done(workspace):
    run = Run(workspace, entry(name="a", label="slow"), entry(name="b", label="quick", learns=True))
    slow, quick = run.start()
    assert names([slow, quick]) == ["slow stage", "quick stage"]
    run.succeed(quick)
    (fold_stage,) = run.start()
    run.succeed(fold_stage)
    (trial,) = run.start()
    assert names([fold_stage, trial]) == ["fold stage", "b"]
    run.succeed(trial)
    assert not run.start()
    assert not run.scheduler.done

    run.succeed(slow)
    run.succeed(*run.start())
    assert not run.start()
    assert run.scheduler.done
    assert len(run.scheduler.status.computed) == 2


def test_ready_trials_do_not_wait_for_other_entries_queued_stages(workspace, monkeypatch):
    monkeypatch.setattr(chunking, "IMAGES_PER_TASK", 10)
    ready = entry(name="cpu", number={"grid": [1, 2]})
    methods = entry(label="long"), ready, entry("OneGpu")
    run = Run(workspace, *methods, cpus=4, gpus=1, resources={"cpus_per_trial": 1})
    assert names(run.start()) == ["OneGpu", "cpu", "long stage", "long stage"]


def test_a_stage_s_chunks_are_joined_in_order_and_cached(workspace, monkeypatch):
    monkeypatch.setattr(chunking, "IMAGES_PER_TASK", 50)
    run = Run(workspace, entry(label="x"))
    chunks = run.start()
    assert len(chunks) == 3
    for task in reversed(chunks):
        run.succeed(task)
    assert run.outputs[chunks[0].key]["rows"].tolist() == list(range(144))
    assert names(Run(workspace, entry(label="x")).start()) == ["Plain"]


def test_a_failed_stage_fails_only_the_trials_that_need_it(workspace):
    run = Run(workspace, entry(name="a", label="bad", learns=True), entry(name="b"))
    tasks = {name(task): task for task in run.start()}
    run.scheduler.finish(tasks["bad stage"], ERROR)
    run.succeed(tasks["b"])
    assert not run.start()
    assert run.scheduler.done
    assert run.failures() == ["ValueError: no"]
    assert len(workspace.failures(run.scheduler.status.failed)) == 1


@pytest.mark.parametrize("label", ["", "x"], ids=["trial", "stage"])
@pytest.mark.parametrize(("failure", "starts"), [(LOST, 4), (ERROR, 1)])
def test_one_retry_rule_holds_for_trials_and_stages(workspace, label, failure, starts):
    run, started = Run(workspace, entry(label=label), resources={"retries": 3}), []
    while tasks := run.start():
        started += tasks
        run.scheduler.finish(*tasks, failure)
    assert names(started) == ["x stage" if label else "Plain"] * starts
    assert run.failures() == [failure.reason]


def test_running_out_of_gpu_memory_is_retried_once_on_a_whole_gpu(workspace):
    run, gpus = Run(workspace, entry("OneGpu"), gpus=1, resources={"gpus_per_trial": 0.25}), []
    while tasks := run.start():
        gpus.append(tasks[0].resources.gpus)
        run.scheduler.finish(*tasks, GpuMemoryFailure(traceback="out of memory"))
    assert (gpus, run.failures()) == ([0.25, 1], ["out of memory"])


def test_small_trials_share_a_gpu_and_one_that_outgrows_its_share_gets_a_whole_one(workspace):
    methods = entry("OneGpu", number={"grid": list(range(9))})
    run = Run(workspace, methods, gpus=1, resources={"retries": 0})
    (first,) = run.start()
    run.scheduler.report_gpu_memory(first, 0.1)
    run.succeed(first)
    large, *small = run.start()
    assert [task.resources.gpus for task in (first, large, *small)] == [1, 0.25, 0.25, 0.25, 0.25]

    run.scheduler.finish(large, GpuMemoryFailure(traceback="out of memory"))
    for task in small:
        run.scheduler.report_gpu_memory(task, 0.11)
        run.succeed(task)
    assert (run.start(), large.resources.gpus) == ([large], 1)
    run.scheduler.report_gpu_memory(large, 0.4)
    run.succeed(large)
    assert [task.resources.gpus for task in run.start()] == [0.5, 0.5]
    assert not run.failures()


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_stage_that_is_killed_for_memory_is_retried_alone(workspace, gpus):
    methods = (entry(name=label, label=label, gpu_stage=True) for label in "ab")
    run = Run(workspace, *methods, gpus=gpus)
    killed, other = run.start()
    run.scheduler.finish(killed, MemoryFailure(traceback="no memory", retryable=True))
    assert not run.start()
    run.succeed(other)
    while (tasks := run.start()) != [killed]:
        run.succeed(*tasks)
    assert killed.resources == TrialResources(8, gpus / 4)


def test_the_time_limit_counts_only_running_time_and_allows_no_retry(workspace):
    run = Run(workspace, entry("SeveralGpus"), gpus=2, resources={"time_limit_seconds": 10})
    (task,) = run.start()
    run.now = 1000
    assert not run.scheduler.overdue()
    run.scheduler.started(task)
    run.now += 9
    assert not run.scheduler.overdue()
    run.now += 2
    assert (run.scheduler.overdue(), run.scheduler.overdue()) == ([task], [])
    run.scheduler.finish(task, LOST)
    assert not run.start()
    assert run.failures() == ["The trial ran past its time limit of 10 seconds."]


def test_one_overdue_chunk_ends_its_whole_stage(workspace, monkeypatch):
    monkeypatch.setattr(chunking, "IMAGES_PER_TASK", 10)
    run = Run(workspace, entry(label="x"), cpus=2, resources={"time_limit_seconds": 10})
    tasks = run.start()
    run.scheduler.started(tasks[0])
    run.now = 11
    assert set(run.scheduler.overdue()) == set(tasks)
    for task in tasks:
        run.scheduler.finish(task, LOST)
    assert not run.start()
    assert run.failures() == ["A stage ran past the time limit of 10 seconds."]


def test_a_trial_that_falls_behind_is_pruned_for_good(workspace):
    keys = {"search": {"pruning": "asha", "reduction": 2}}
    run = Run(workspace, entry(number={"grid": [1, 2]}), **keys)
    ahead, behind = run.start()
    epochs = [Epoch(0, 1, 9, Notes(curves={"val_top1": {1: v}}), {}) for v in (0.9, 0.1)]
    assert list(map(run.scheduler.report_epoch, (ahead, behind), epochs)) == [True, False]
    assert run.scheduler.status.pruned == {behind.key}
    again = Run(workspace, entry(number={"grid": [1, 2]}), **keys)
    assert [task.key for task in again.start()] == [ahead.key]


def test_an_adaptive_search_goes_on_batch_by_batch(workspace):
    search = {"algorithm": "optuna", "samples": 5, "batch": 2}
    run, batches = Run(workspace, entry(number={"randint": [0, 999]}), search=search), []
    while tasks := run.start():
        batches.append(len(tasks))
        for task in tasks:
            run.succeed(task)
    assert batches == [2, 2, 1]
    assert len(workspace.records()[0].trials()) == 5 + 2 * 2, "the other folds have a first batch"


def test_the_run_ends_when_lost_nodes_stay_away(workspace):
    run = Run(workspace, entry())
    run.start()
    run.machines = [Machine(0, 0, 4)]
    run.scheduler.require_nodes()
    run.now = scheduling.LOST_NODE_SECONDS + 1
    with pytest.raises(RunError, match="Start the lost nodes again"):
        run.scheduler.require_nodes()


def test_an_autoscaler_has_longer_to_provide_a_node_but_not_for_ever(workspace):
    run, head = Run(workspace, entry()), [Machine(0, 0, 4)]
    run.start()
    for run.now in (0, scheduling.AUTOSCALER_SECONDS):
        run.scheduler.require_nodes(head)
    run.now += 1
    with pytest.raises(RunError, match="autoscaler's log"):
        run.scheduler.require_nodes(head)


@pytest.mark.parametrize(
    ("gpu_stage", "gpus", "asked", "reserved"),
    [(True, 1, None, 0.25), (True, 1, 0, 0), (True, 0, None, 0), (False, 1, None, 0)],
)
def test_only_a_gpu_stage_reserves_a_gpu(workspace, gpu_stage, gpus, asked, reserved):
    method = entry(label="x", gpu_stage=gpu_stage)
    (task,) = Run(workspace, method, gpus=gpus, resources={"gpus_per_trial": asked}).start()
    assert task.resources == TrialResources(1, reserved)


@pytest.mark.parametrize("gpu_memory", [0.9, 0.1], ids=["whole GPUs", "shared GPUs"])
def test_a_mixed_sweep_keeps_four_gpus_full_and_never_oversubscribes(workspace, gpu_memory):
    run = Run(workspace, *mixed_methods(20), cpus=16, gpus=2, nodes=2, folds=None)
    random, running, spans = np.random.default_rng(0), {}, []
    while True:
        for task in iter(run.scheduler.next_task, None):
            seconds = random.uniform(*(20, 60) if task.is_trial else (5, 15))
            running[task] = Span(run.now, run.now + seconds, task.resources.gpus)
        if not running:
            break
        task = min(running, key=lambda task: running[task].end)
        run.now = (span := running.pop(task)).end
        if span.gpus:
            spans.append(span)
        if span.gpus and task.is_trial:
            run.scheduler.report_gpu_memory(task, gpu_memory)
        run.succeed(task)
    mean, peak = occupancy(spans, 4)
    assert (mean >= 0.85, peak) == (True, 1), mean


def queue_of(workspace, wanted):
    """A queue of trials, from their keys and resources."""
    job, queue = pending_work_of(plan_of(workspace), workspace).trials[0], TaskQueue()
    for position, (key, resources) in enumerate(wanted.items()):
        queue.add(Task(key, job, resources, (position, 0)))
    return queue


def start_all(queue, machines):
    return {task.key: task for task in iter(lambda: queue.start(machines), None)}


def test_gpu_trials_fill_the_gpus_and_the_others_take_the_cpus_that_are_left(workspace):
    wanted = {f"cpu{n}": TrialResources(1) for n in range(9)}
    wanted |= {f"gpu{n}": TrialResources(2, 1) for n in range(3)}
    queue, machines = queue_of(workspace, wanted), [Machine(6, 2, 64)]
    started = start_all(queue, machines)
    assert list(started) == ["gpu0", "gpu1", "cpu0", "cpu1"]
    queue.end(started["gpu1"])
    queue.end(started["cpu0"])
    queue.add(started["cpu0"])
    assert list(start_all(queue, machines)) == ["gpu2", "cpu0"]


def test_cpus_that_come_free_are_kept_for_an_idle_gpu(workspace):
    queue = queue_of(workspace, {f"cpu{n}": TrialResources(1) for n in range(9)})
    started = start_all(queue, machines := [Machine(4, 1, 64)])
    queue.add(Task("gpu", started["cpu0"].job, TrialResources(2, 1), (9, 0)))
    queue.end(started["cpu0"])
    assert not start_all(queue, machines)
    queue.end(started["cpu1"])
    assert list(start_all(queue, machines)) == ["gpu"]


def test_mixed_gpu_trials_never_take_more_gpus_than_exist(workspace):
    kinds = [TrialResources(1, 1), TrialResources(1, 1, workers=2), TrialResources(1, 0.25)]
    queue = queue_of(workspace, {str(n): kinds[n % 3] for n in range(60)})
    random, in_use = np.random.default_rng(0), Counter()
    while queue:
        start_all(queue, [Machine(32, 2, 64)] * 2)
        running = sorted(queue.running)
        in_use[sum(task.resources.gpus * task.resources.workers for task in running)] += 1
        queue.end(running[random.integers(len(running))])
    assert max(in_use) == in_use.most_common(1)[0][0] == 4
