"""Every use of Ray's private interfaces, each with its reason.

`tests/execution/test_ray_hooks.py` fails, naming the hook, when a release of Ray changes one.
"""

import pkgutil
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, placement_group_table, remove_placement_group

from writerid_bench.errors import RunError


@dataclass(frozen=True)
class Hook:
    """A private attribute of Ray, and the value that replaces it while the hook is applied."""

    owner: str
    """The module or class that has the attribute, as `module` or `module:Class`."""
    attribute: str
    replacement: object
    reason: str


def _returning(value: object) -> Callable[..., object]:
    return lambda *arguments, **options: value


def _inert_train_callback() -> object:
    from ray.train import UserCallback

    return UserCallback()


def _patient_worker_cache(**options: Any) -> object:
    """Return Tune's cache of idle workers, changed to keep each one until Tune's next step."""
    from ray.tune.utils.object_cache import _ObjectCache

    class PatientCache(_ObjectCache):
        awaited: tuple[Any, ...] = ()
        """The resources for which this step has counted a trial that is yet to come."""

        def cache_object(self, key: Any, obj: Any) -> bool:
            self.awaited += (key,)
            self.increase_max(key)
            return super().cache_object(key, obj)

        def flush_cached_objects(self, force_all: bool = False) -> Any:
            yield from super().flush_cached_objects(force_all)
            for key in self.awaited:
                self.decrease_max(key)
            self.awaited = ()

    return PatientCache(**options)


NO_API_SERVER = Hook(
    "ray._private.node:Node",
    "start_api_server",
    _returning(None),
    "Privacy: the API server asks cloud metadata addresses, even with usage statistics off.",
)
LOOPBACK_ONLY = Hook(
    "ray._private.ray_constants",
    "ENABLE_RAY_CLUSTER",
    False,
    "Privacy: asking for 127.0.0.1 does not keep Ray on loopback, and this switch does.",
)
NO_UV_UPLOAD = Hook(
    "ray._private.ray_constants",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    False,
    "Privacy: under `uv run`, Ray would copy the current folder, with any scans, to every node. "
    "It reads the public variable only once, when it is imported.",
)
NO_COMMAND_LINE = Hook(
    "ray._private.utils",
    "get_entrypoint_name",
    _returning("writerid-bench"),
    "Privacy: Ray would record the command line, which may hold a tracking server's password.",
)
NO_AUTOSCALER = Hook(
    "ray._private.node:Node",
    "start_monitor",
    _returning(None),
    "Speed: an embedded Ray never autoscales, and the process takes 0.6 s of CPU and 90 MB.",
)
NO_LOG_MONITOR = Hook(
    "ray._private.node:Node",
    "start_log_monitor",
    _returning(None),
    "Speed: nothing reads the workers' logs, and the process takes 0.6 s of CPU and 85 MB.",
)
NO_TRIAL_SNAPSHOTS = Hook(
    "ray.tune.execution.tune_controller:TuneController",
    "_get_trial_checkpoints",
    _returning({}),
    "Speed: a sweep resumes from its result files, and Tune's snapshots take 0.9 ms a trial.",
)
WORKERS_AWAIT_NEXT_TRIAL = Hook(
    "ray.tune.execution.tune_controller",
    "_ObjectCache",
    _patient_worker_cache,
    "Speed: Tune ends a finished trial's worker if a trial with other resources is starting, one "
    "step before it asks for the next trial. A GPU would then wait while a new worker starts.",
)
NO_TRAIN_CLEANER = Hook(
    "ray.train.v2.api.data_parallel_trainer",
    "PlacementGroupCleanerCallback",
    _inert_train_callback,
    "Clean-up: Ray Train's cleaner asks the API server, and without one it outlives the run.",
)


@contextmanager
def applied(*hooks: Hook) -> Iterator[None]:
    """Apply the hooks within the block. Raises RunError if Ray no longer has one of them."""
    with ExitStack() as stack:
        for hook in hooks:
            try:
                owner: Any = pkgutil.resolve_name(hook.owner)
                original = getattr(owner, hook.attribute)
            except (ImportError, AttributeError) as error:
                raise RunError(
                    f"Ray {ray.__version__} has no {hook.owner}.{hook.attribute}. Install the "
                    "version of Ray that writerid-bench requires."
                ) from error
            setattr(owner, hook.attribute, hook.replacement)
            stack.callback(setattr, owner, hook.attribute, original)
        yield


@contextmanager
def brief_tune_waits(needed: Callable[[], bool]) -> Iterator[None]:
    """Within the block, cut Tune's wait for its trials' events to 10 ms whenever `needed()`."""
    owner = "ray.air.execution._internal.actor_manager:RayActorManager"
    wait = pkgutil.resolve_name(owner).next

    def brief_wait(manager: object, timeout: float | None = None) -> object:
        return wait(manager, min(timeout, 0.01) if timeout and needed() else timeout)

    reason = "Speed: Tune waits 100 ms at a time, while a finished stage's worker would stand idle."
    with applied(Hook(owner, "next", brief_wait, reason)):
        yield


@contextmanager
def workers_started_by(python: Sequence[str]) -> Iterator[None]:
    """Within the block, a new node starts its workers and agents with this command for `python`."""
    owner = "ray._private.services"
    start = pkgutil.resolve_name(owner).start_ray_process
    usual, ours = subprocess.list2cmdline([sys.executable]), subprocess.list2cmdline(python)
    # A fork can take none of Python's options, and only the agents' logs need `-u`.
    script = re.compile(rf"^(--\w+_command=){re.escape(usual)}( -u)? (?!-)")

    def start_process(command: list[str], *arguments: Any, **options: Any) -> object:
        command = [script.sub(lambda found: f"{found[1]}{ours} ", word) for word in command]
        return start(command, *arguments, **options)

    reason = "Speed: Ray starts a new Python for each worker, which then imports for seconds."
    with applied(Hook(owner, "start_ray_process", start_process, reason)):
        yield


def without_worker_setup(command: list[str]) -> list[str]:
    """Set a worker's environment variables, and return its command without Ray's set-up script.

    That script would start a new Python. It stays if the worker needs more than variables.
    """
    if not command[0].endswith("setup_worker.py"):
        return command
    from ray._private.runtime_env.context import RuntimeEnvContext
    from ray._private.utils import update_envs
    from ray._private.workers.setup_worker import parser

    options, worker = parser.parse_known_args(command[1:])
    context = RuntimeEnvContext.deserialize(options.serialized_runtime_env_context or "{}")
    if vars(context) != vars(RuntimeEnvContext(env_vars=context.env_vars)) or worker[0][0] == "-":
        return command
    update_envs(context.env_vars)
    return list(worker)


def ray_start(options: Sequence[str], program: str) -> None:
    """Run `ray start` inside this process, where `NO_API_SERVER` can apply to it."""
    from ray.scripts.scripts import start

    start.main(list(options), program)


def remove_own_placement_groups() -> None:
    """Free all that this driver has reserved. Ray Train leaves a dead trial's GPUs reserved.

    Ray has no public way to ask who made a placement group, but its id ends with the job's.
    """
    job = ray.get_runtime_context().get_job_id()
    for group, entry in placement_group_table().items():
        if group.endswith(job) and entry["state"] != "REMOVED":
            remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(group)))
