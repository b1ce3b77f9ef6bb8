"""Each test fails when a release of Ray changes something that `ray_hooks.py` relies on."""

import inspect
import pkgutil

import pytest
import ray

from writerid_bench.errors import RunError
from writerid_bench.execution import ray_hooks
from writerid_bench.source import PACKAGE, ROOT

HOOKS = {name: each for name, each in vars(ray_hooks).items() if isinstance(each, ray_hooks.Hook)}
USED_IN = {
    "NO_API_SERVER": ("ray._private.node", "self.start_api_server("),
    "LOOPBACK_ONLY": ("ray._private.services", "if not ray_constants.ENABLE_RAY_CLUSTER:"),
    "NO_UV_UPLOAD": ("ray._private.worker", "if ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV:"),
    "NO_COMMAND_LINE": ("ray._private.worker", "=ray._private.utils.get_entrypoint_name()"),
    "NO_AUTOSCALER": ("ray._private.node", "self.start_monitor()"),
    "NO_LOG_MONITOR": ("ray._private.node", "self.start_log_monitor()"),
    "NO_TRIAL_SNAPSHOTS": (
        "ray.tune.execution.tune_controller",
        "self._get_trial_checkpoints().values()",
    ),
    "WORKERS_AWAIT_NEXT_TRIAL": (
        "ray.tune.execution.tune_controller",
        "self._actor_cache = _ObjectCache(may_keep_one=True)",
    ),
    "NO_TRAIN_CLEANER": (
        "ray.train.v2.api.data_parallel_trainer",
        "= PlacementGroupCleanerCallback()",
    ),
}


@pytest.mark.parametrize("name", HOOKS)
def test_ray_still_uses_what_a_hook_replaces(name):
    hook, (module, use) = HOOKS[name], USED_IN[name]
    assert use in inspect.getsource(pkgutil.resolve_name(module)), (
        f"Ray {ray.__version__} no longer has `{use}` in {module}. Update ray_hooks.{name}, "
        f"which exists for this reason. {hook.reason}"
    )
    owner = pkgutil.resolve_name(hook.owner)
    original = getattr(owner, hook.attribute)
    with ray_hooks.applied(hook):
        assert getattr(owner, hook.attribute) is hook.replacement
    assert getattr(owner, hook.attribute) is original


def test_a_hook_that_ray_has_lost_stops_the_run():
    lost = ray_hooks.Hook("ray._private.node:Node", "start_nothing", None, "A test.")
    with pytest.raises(RunError, match=r"has no .*start_nothing"), ray_hooks.applied(lost):
        pass


def test_a_finished_trial_s_worker_waits_one_step_and_displaces_an_idle_one():
    """An idle worker that outstayed another's could hold GPUs that Ray Train is waiting for."""
    cache = ray_hooks.WORKERS_AWAIT_NEXT_TRIAL.replacement(may_keep_one=True)
    cache.cache_object("CPU", "idle")
    assert [*cache.flush_cached_objects(), *cache.flush_cached_objects()] == []
    cache.increase_max("other")
    assert cache.cache_object("GPU", "finished")
    assert [list(cache.flush_cached_objects()) for _ in range(2)] == [["idle"], ["finished"]]


def test_ray_start_still_takes_the_options_that_a_node_passes(capsys):
    with pytest.raises(SystemExit):
        ray_hooks.ray_start(["--help"], "node")
    usage = capsys.readouterr().out
    assert "--block" in usage
    assert "--disable-usage-stats" in usage


def test_a_placement_group_s_id_still_ends_with_its_job_s():
    job = ray.JobID.from_int(7)
    assert ray.PlacementGroupID.of(job).hex().endswith(job.hex()), (
        "Update ray_hooks.remove_own_placement_groups."
    )


def test_no_other_module_uses_ray_s_private_parts_or_mocks():
    for file in (ROOT / PACKAGE).rglob("*.py"):
        private = () if file.name == "ray_hooks.py" else ("ray._", "ray.scripts", "ray.train.v2")
        assert not [word for word in (*private, "unittest.mock") if f" {word}" in file.read_text()]


def test_tune_s_wait_is_cut_short_only_when_that_is_needed(monkeypatch):
    controller = pkgutil.resolve_name("ray.tune.execution.tune_controller")
    assert "self._actor_manager.next(timeout=0.1)" in inspect.getsource(controller), (
        "Update ray_hooks.brief_tune_waits."
    )
    monkeypatch.setattr(controller.RayActorManager, "next", lambda _, timeout: timeout)
    for needed, expected in [(True, 0.01), (False, 0.1)]:
        with ray_hooks.brief_tune_waits(lambda needed=needed: needed):
            assert controller.RayActorManager.next(None, timeout=0.1) == expected
