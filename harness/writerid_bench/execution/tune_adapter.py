"""Running the scheduler's trials as Ray Tune trials, on workers that are reused."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from writerid_bench.execution import ray_hooks
from writerid_bench.execution.failures import CudaFailure
from writerid_bench.execution.worker import WorkerCall
from writerid_bench.process_state import environment
from writerid_bench.trials.fit import Epoch
from writerid_bench.workspace.records import Failure

if TYPE_CHECKING:  # Workers import this module too.
    from writerid_bench.execution.dispatch import Dispatcher
    from writerid_bench.execution.task_queue import Task

TRIALS_PER_TUNER = 2_000
"""Tune keeps every trial that it has run, and each of its steps slows with their number."""

TUNE_VARIABLES = {
    # The newer reporter writes to standard output at every verbosity.
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # A sweep resumes from its result files, never from Tune's own snapshots.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    # The scheduler decides how many trials start.
    "TUNE_MAX_PENDING_TRIALS_PG": str(TRIALS_PER_TUNER),
}


def run_on_tune(dispatcher: "Dispatcher") -> None:
    """Run the dispatcher's stages and trials until its scheduler is done."""
    brief_waits = ray_hooks.brief_tune_waits(dispatcher.has_running_stages)
    hooks = ray_hooks.applied(ray_hooks.NO_TRIAL_SNAPSHOTS, ray_hooks.WORKERS_AWAIT_NEXT_TRIAL)
    with environment(TUNE_VARIABLES), hooks, brief_waits:
        while not dispatcher.scheduler.done:
            dispatcher.poll(0 if dispatcher.trials else 1)
            if dispatcher.trials:
                _run_tuner(_Bridge(dispatcher), dispatcher.cluster.scratch / "tune")
                ray_hooks.remove_own_placement_groups()
                if not dispatcher.scheduler.done:
                    # A Tuner's trials refer to each other, and would outlive several more Tuners.
                    gc.collect()


def _run_tuner(bridge: "_Bridge", storage: Path) -> None:
    try:
        tune.Tuner(
            tune.with_resources(_trainable, _resources),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(bridge),
                scheduler=_NoPreferredTrial(),  # type: ignore[no-untyped-call]
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=str(storage), verbose=0, callbacks=[bridge], stop=bridge.stops
            ),
        ).fit()
    finally:
        if bridge.error:
            raise bridge.error


@dataclass(frozen=True)
class _Started:
    """A trial's first report if it has a time limit, with the actor to kill when that passes."""

    actor: Any


@dataclass(frozen=True)
class _GpuMemory:
    """A trial's last report but one, if it has used a GPU: the fraction of it that it needs."""

    fraction: float


def _trainable(config: dict[str, Any]) -> None:
    call: WorkerCall = config["call"]

    def report(message: object) -> None:
        tune.report({"message": message})

    def report_start() -> None:
        if config["timed"]:
            report(_Started(ray.get_runtime_context().current_actor))

    if call.resources.workers == 1:
        call.warm_up()
        report_start()
        returned = call.run(on_epoch=report)
        if not isinstance(returned, Failure) and (fraction := call.gpu_memory()):
            report(_GpuMemory(fraction))
    else:
        from writerid_bench.execution.distributed import run_distributed

        returned = run_distributed(call, report_start, report)
    report(returned)
    if isinstance(returned, CudaFailure):
        # Tune ends the worker of a trial that raises.
        raise RuntimeError(returned.reason)


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    wanted = config["call"].resources
    # Ray Train reserves its own workers, and a bundle may not be empty.
    bundle = {"CPU": wanted.cpus, "GPU": wanted.gpus} if wanted.workers == 1 else {"memory": 1.0}
    return tune.PlacementGroupFactory([bundle])


class _Bridge(tune.Callback):
    """Passes trials from the dispatcher to one Tuner, and their reports to the scheduler."""

    def __init__(self, dispatcher: "Dispatcher") -> None:
        self._dispatcher, self._scheduler = dispatcher, dispatcher.scheduler
        self._timed = bool(self._scheduler.pending.plan.sweep.resources.time_limit_seconds)
        self._trials_left = TRIALS_PER_TUNER
        self._tasks: dict[str, Task] = {}
        """The trials that Tune has not finished, by Tune's ids."""
        self._actors: dict[Task, Any] = {}
        self._cuda_failures: dict[str, Failure] = {}
        self.error: Exception | None = None
        """An error of the scheduler's or the dispatcher's, which Tune would wrap in its own."""

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks and searcher into snapshots, which nothing here reads."""
        return {}

    def suggest(self, trial_id: str) -> Any:
        """Return the next trial's configuration, None if there is none yet, or FINISHED."""
        dispatcher = self._dispatcher
        with self._error_kept():
            # With no trial at all, Tune would ask again only once a second.
            while self._trials_left and not (dispatcher.trials or self._tasks):
                if self._scheduler.done or dispatcher.stages_starved():
                    # Ending the Tuner frees its idle worker. Later trials get a new Tuner.
                    return Searcher.FINISHED
                dispatcher.poll(1)
            if not (self._trials_left and dispatcher.trials):
                return None if self._trials_left else Searcher.FINISHED
            self._trials_left -= 1
            task = self._tasks[trial_id] = dispatcher.trials.popleft()
            return {"call": dispatcher.call_for(task), "timed": self._timed}

    def stops(self, trial_id: str, result: Any) -> bool:
        """Pass on a trial's report, and return whether Tune should stop the trial."""
        # The message is taken out, or Tune would hold every trial's model until the Tuner ends.
        return not self._receive(trial_id, result.pop("message"))

    def _receive(self, trial_id: str, message: Any) -> bool:
        """Return whether the trial that has sent the message goes on."""
        if not (task := self._tasks.get(trial_id)):
            return False
        with self._error_kept():
            if isinstance(message, _Started):
                self._actors[task] = message.actor
                self._scheduler.started(task)
                return True
            if isinstance(message, _GpuMemory):
                self._scheduler.report_gpu_memory(task, message.fraction)
                return True
            if isinstance(message, CudaFailure) and trial_id not in self._cuda_failures:
                # Stopping the trial would keep its worker for the next. It raises instead.
                self._cuda_failures[trial_id] = message
                return True
            if not isinstance(message, Epoch):
                self._scheduler.finish(task, message)
            elif self._scheduler.report_epoch(task, message):
                return True
        del self._tasks[trial_id]
        self._actors.pop(task, None)
        return False

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        if trial.config["call"].resources.workers > 1:
            # Its GPUs stay reserved, and can be told from other trials' only once those end.
            self._trials_left = 0
        lost = Failure(traceback=f"{trial.get_error()}\nThe trial's worker died.", retryable=True)
        self._receive(trial.trial_id, self._cuda_failures.get(trial.trial_id, lost))

    def on_step_begin(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        with self._error_kept():
            # Tune's own time limit is checked only when a trial reports, which a hung one does not.
            for task in self._dispatcher.poll(0):
                ray.kill(self._actors[task])

    @contextmanager
    def _error_kept(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = error
            raise


class _Searcher(Searcher):
    def __init__(self, bridge: _Bridge) -> None:
        super().__init__()
        self._bridge = bridge

    def suggest(self, trial_id: str) -> Any:
        return self._bridge.suggest(trial_id)

    def on_trial_complete(self, *args: Any, **kwargs: Any) -> None:
        """`_Bridge.stops` has already passed on the trial's last report."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _NoPreferredTrial(FIFOScheduler):
    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """A chosen trial would give up its starting worker for the first that falls idle.

        Among short trials, no second worker would then ever finish starting.
        """
