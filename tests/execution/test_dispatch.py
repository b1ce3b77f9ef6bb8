"""Stages and trials on a real, embedded Ray, whose GPUs are only a count."""

import gc
import os
import sys
from dataclasses import replace
from threading import Timer

import numpy as np
import psutil
import pytest
import ray

from tests.execution.methods import entry
from tests.fitting import plan_of, trial_of
from tests.slow.nodes import lines
from writerid_bench.execution.cluster import _shut_down, embedded
from writerid_bench.execution.dispatch import Dispatcher
from writerid_bench.execution.fork_server import fork_server
from writerid_bench.execution.resources import Machine
from writerid_bench.execution.shipping import Packed, ShippedFile, ShippedImages
from writerid_bench.execution.tune_adapter import run_on_tune
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.progress import Progress
from writerid_bench.trials.tasks import StageOutput
from writerid_bench.workspace.writer import ResultWriter, stored_fit


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    observed = tmp_path_factory.mktemp("observed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OBSERVED", str(observed))
        patch.setenv("WRITERID_PRETEND_GPUS", "1")
        with fork_server() as python, embedded(Machine(2, 1, 16), python) as cluster:
            yield cluster, observed / "notes"


@pytest.fixture
def run(site, workspace):
    """Runs a sweep. Returns each failed entry's reason, and the notes as (what, process, GPUs)."""
    cluster, notes = site

    def run(*methods, **resources):
        notes.unlink(missing_ok=True)
        resources = {"cpus_per_trial": 1} | resources
        plan = plan_of(workspace, [0], methods=list(methods), resources=resources)
        pending, writer = pending_work_of(plan, workspace), ResultWriter(plan.benchmark, workspace)
        run_on_tune(dispatcher := Dispatcher(pending, writer, Progress(), cluster))
        failed = dispatcher.scheduler.status.failed.values()
        reasons = {trial.configuration.entry: failure.reason for trial, failure in failed}
        return reasons, [tuple(line.split()) for line in lines(notes)]

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")
@pytest.mark.parametrize("variables", [{}, {"GIVEN": "yes"}])
def test_ray_s_workers_are_forks_and_have_their_variables(site, variables):
    task = ray.remote(lambda: (psutil.Process().parent().cmdline(), os.environ.get("GIVEN")))
    parent, given = ray.get(task.options(runtime_env={"env_vars": variables}).remote())
    assert fork_server.__module__ in parent, "Update the fork server's hooks in ray_hooks.py."
    assert given == variables.get("GIVEN")


def test_the_limit_counts_running_time_and_not_time_in_the_queue(run):
    limit = 8
    holder = ray.remote(num_cpus=0, num_gpus=1)(type("Holder", (), {})).remote()
    ray.get(holder.__ray_ready__.remote())
    Timer(2 * limit, ray.kill, [holder]).start()
    queued = entry(name="queued", label="queued", gpu_stage=True), entry("OneGpu")
    hung = entry(name="hung", label="hung", stage_seconds=3600)
    reasons, _ = run(*queued, hung, time_limit_seconds=limit)
    assert reasons == {"hung": f"A stage ran past the time limit of {limit} seconds."}


def test_work_sees_only_the_gpu_that_it_has_reserved(run):
    stages = [entry(name=n, label=n, gpu_stage="gpu" in n) for n in ("a", "gpu1", "b", "gpu2")]
    reasons, notes = run(*stages, entry("OneGpu"))
    assert not reasons
    seen = {(what, gpus) for what, _, gpus in notes}
    assert seen == {(what, "''") for what in ("a", "b", "fit-Plain")} | {
        (what, "'0'") for what in ("gpu1", "gpu2", "fit-OneGpu")
    }
    with_gpu = [process for _, process, gpus in notes if gpus != "''"]
    assert len(set(with_gpu)) == 3
    assert set(with_gpu).isdisjoint(process for _, process, gpus in notes if gpus == "''")


def test_a_worker_is_not_reused_after_a_cuda_error_but_is_after_running_out_of_memory(run):
    errors = {"sticky": "CUDA error: device-side assert\nAdvice.", "full": "CUDA out of memory."}
    failing = [entry("OneGpu", name=name, error=error) for name, error in errors.items()]
    reasons, notes = run(*failing, entry("OneGpu"))
    assert reasons.keys() == errors.keys()
    assert reasons["sticky"].endswith("had a GPU error: CUDA error: device-side assert")
    assert "gpus_per_trial" in reasons["full"]
    assert "batch_size" in reasons["full"]
    sticky, full, sound = (process for _, process, _ in notes)
    assert sticky != full == sound


def test_a_gpu_keeps_its_worker_while_other_trials_start_beside_it(run):
    on_cpus = entry(number={"grid": list(range(60))}, fit_seconds=0.1)
    reasons, notes = run(entry("OneGpu", number={"grid": list(range(40))}), on_cpus)
    assert not reasons
    assert len({process for what, process, _ in notes if what == "fit-OneGpu"}) == 1


def test_trials_share_the_gpu_once_the_first_has_been_measured(run):
    reasons, notes = run(entry("Measured", number={"grid": [1, 2, 3]}))
    reserved = [float(what) for what, *_ in notes if what != "fit-Measured"]
    assert (reasons, reserved) == ({}, [1, 0.5, 0.5])


def test_a_gpu_stage_whose_worker_dies_is_retried_and_frees_the_gpu(run):
    reasons, notes = run(entry(label="dies", gpu_stage=True), entry("OneGpu"), retries=1)
    assert reasons == {"Plain": "The stage's worker died."}
    assert sorted(what for what, *_ in notes) == ["dies", "dies", "fit-OneGpu"]


def test_a_stage_that_ray_kills_for_memory_runs_again_with_the_whole_node(run, monkeypatch):
    get, submit, cpus = ray.get, Dispatcher._submit, []

    def killed_once(reference):
        value = get(reference)
        if isinstance(value, StageOutput) and "x" in value.arrays and len(cpus) == 1:
            raise ray.exceptions.OutOfMemoryError("The node is low on memory.")
        return value

    def noted(self, task):
        if task.resources.gpus:
            cpus.append(task.resources.cpus)
        submit(self, task)

    monkeypatch.setattr(ray, "get", killed_once)
    monkeypatch.setattr(Dispatcher, "_submit", noted)
    reasons, _ = run(entry(label="x", gpu_stage=True))
    assert (reasons, cpus) == ({}, [1, 2])


@pytest.mark.parametrize("shared_disk", [True, False])
def test_a_worker_computes_what_the_keyed_code_does_without_ray(site, workspace, shared_disk):
    """`execution/` is in no key, so it must hand every input over as it is."""
    method = {"method": "style_svm", "styles": "lda", "topics": 4}
    warps = [{"alpha": 0}, {"alpha": 8, "sigma": 4}]
    plan = plan_of(workspace, [1], methods=[method], seeds=[3], test_warp=warps)
    pending, writer = pending_work_of(plan, workspace), ResultWriter(plan.benchmark, workspace)
    (job,) = pending.counted
    run_on_tune(Dispatcher(pending, writer, Progress(), replace(site[0], embedded=shared_disk)))

    dataset, fold = plan.benchmark.dataset, plan.benchmark.split.folds[1]
    local = trial_of(job.trial.configuration.method, dataset, fold, job.warps, seed=3)
    fit = local.fit()
    np.testing.assert_equal(stored_fit(workspace, job.trial.key).model, fit.model)
    assert len(job.warps) == 2
    for warp in job.warps:
        ranks = workspace.result(job.trial.result_id(warp)).ranks
        np.testing.assert_equal(ranks, local.test(fit, warp).ranking.ranks)


def test_whatever_is_shipped_arrives_as_itself(site, dataset, tmp_path):
    (file := tmp_path / "weights").write_bytes(b"weights")
    images = replace(dataset.images, dpi=np.full((len(dataset.images), 2), 150.0))
    content = {"deep": [(ray.put(ShippedImages.of(images)), ShippedFile.of(file), 7)]}
    with ray.get(ray.put(Packed.of(content, "", None))).unpacked() as unpacked:
        ((arrived, path, number),) = unpacked["deep"]
    assert (path.read_bytes(), number) == (b"weights", 7)
    np.testing.assert_equal({name: vars(arrived)[name] for name in vars(images)}, vars(images))
    np.testing.assert_equal(list(arrived), list(images))


def test_no_thread_collects_garbage_while_ray_shuts_down(monkeypatch):
    collecting = []
    monkeypatch.setattr(ray, "shutdown", lambda: collecting.append(gc.isenabled()))
    _shut_down()
    assert (collecting, gc.isenabled()) == ([False], True)
