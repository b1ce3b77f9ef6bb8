"""Trials on Ray Tune."""

import gc
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from writerid_bench.execution.worker import Fault, Outcome, TrialOrder, attempt
from writerid_bench.trials.fit import Epoch

if TYPE_CHECKING:  # Workers import this module too.
    from writerid_bench.execution.cluster import Cluster

TRIALS_PER_TUNER = 2_000
"""Tune keeps every trial that it has run, and each of its steps slows with their number."""

Report = Epoch | Outcome | Fault


class Dispatcher(Protocol):
    def busy(self) -> bool:
        """Whether any trial is waiting or running."""

    def next_order(self) -> TrialOrder | None:
        """None if no more should start for now."""

    def watch(self) -> None:
        """Called several times a second."""

    def receive(self, key: str, report: Report) -> bool:
        """Whether the trial should go on."""


# A sweep resumes from its result files, so Tune need not pickle each trial as it ends.
@patch.object(TuneController, "_get_trial_checkpoints", lambda controller: {})
# Nor need it ask the cluster, twice a trial, whether the one function is still registered.
@patch("ray.tune.registry._has_trainable", lambda name: True)
def tune_trials(dispatcher: Dispatcher, time_limit: float | None, cluster: "Cluster") -> None:
    """On reused workers, until the dispatcher has no more."""
    # The dispatcher decides how many start.
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(TRIALS_PER_TUNER)
    while dispatcher.busy():
        relay = _Relay(dispatcher, time_limit)
        try:
            tune.Tuner(
                tune.with_resources(_run, _resources),
                tune_config=tune.TuneConfig(
                    search_alg=_Orders(relay),
                    scheduler=_NoFavourite(),  # type: ignore[no-untyped-call]
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    storage_path=str(cluster.scratch / "tune"),
                    verbose=0,
                    callbacks=[relay],
                    stop=_Stopper(relay),
                ),
            ).fit()
        finally:
            if relay.error:
                raise relay.error
        cluster.release_reservations()
        if dispatcher.busy():
            # A Tuner's trials refer to each other, and would outlive several more Tuners.
            gc.collect()


def _run(config: dict[str, Any]) -> None:
    order: TrialOrder = config["order"]

    def report(report: Report) -> None:
        tune.report({"key": order.key, "report": report})

    if order.workers == 1:
        report(attempt(order.code, order.run, report))
    else:
        from writerid_bench.execution.distributed import run_distributed

        report(run_distributed(order, report))


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    order: TrialOrder = config["order"]
    # Ray Train reserves its own workers, and a bundle may not be empty.
    bundle = {"CPU": order.cpus, "GPU": order.gpus} if order.workers == 1 else {"memory": 1.0}
    return tune.PlacementGroupFactory([bundle])


class _LivesInTheDriver:
    """Tune pickles its helpers into snapshots, which nothing here reads."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Relay(_LivesInTheDriver, tune.Callback):
    """Passes orders and reports between one Tuner and the dispatcher, and keeps the time."""

    def __init__(self, dispatcher: Dispatcher, time_limit: float | None) -> None:
        self._dispatcher, self._time_limit = dispatcher, time_limit or math.inf
        self._orders_left, self._open = TRIALS_PER_TUNER, set[str]()
        self._started: dict[str, tuple[float, Trial]] = {}
        self._overdue: set[str] = set()
        self.error: Exception | None = None
        """The dispatcher's own, which Tune would bury in one of its kind."""

    def suggest(self) -> Any:
        if not self._orders_left or not self._dispatcher.busy():
            return Searcher.FINISHED
        if not (order := self._guarded(self._dispatcher.next_order)):
            return None if self._dispatcher.busy() else Searcher.FINISHED
        self._orders_left -= 1
        self._open.add(order.key)
        return {"order": order}

    def pass_on(self, key: str, report: Report) -> bool:
        if key not in self._open:
            return False
        if not (goes_on := bool(self._guarded(self._dispatcher.receive, key, report))):
            self._open.remove(key)
            self._started.pop(key, None)
        return goes_on

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        self._started[trial.config["order"].key] = time.monotonic(), trial

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        key = trial.config["order"].key
        if trial.config["order"].workers > 1:
            # Its GPUs stay reserved, and can be told from other trials' only once those end.
            self._orders_left = 0
        fault = Fault(f"{trial.get_error()}\nThe trial's worker died.", retryable=True)
        if key in self._overdue:
            fault = Fault(f"The trial ran past its time limit of {self._time_limit:g} seconds.")
        self.pass_on(key, fault)

    def on_step_begin(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        self._guarded(self._dispatcher.watch)
        # Tune's own time limit is checked only when a trial reports, which a hung one does not.
        for key, (start, trial) in self._started.items():
            if time.monotonic() - start > self._time_limit and key not in self._overdue:
                self._overdue.add(key)
                ray.kill(trial.temporary_state.ray_actor)  # type: ignore[arg-type]

    def _guarded(self, call: Callable[..., Any], *arguments: object) -> Any:
        try:
            return call(*arguments)
        except Exception as error:
            self.error = error
            raise


class _Orders(_LivesInTheDriver, Searcher):
    def __init__(self, relay: _Relay) -> None:
        super().__init__()
        self._relay = relay

    def suggest(self, trial_id: str) -> Any:
        return self._relay.suggest()

    def on_trial_complete(self, *args: Any, **kwargs: Any) -> None:
        """The relay has the news already."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _NoFavourite(FIFOScheduler):
    def choose_trial_to_run(self, tune_controller: TuneController) -> None:
        """A chosen trial would give up its starting worker for the first that falls idle.

        Among short trials, no second worker would then ever finish starting.
        """


class _Stopper(_LivesInTheDriver, tune.Stopper):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        # Taken out, or Tune would hold every trial's model until it ends.
        return not self._relay.pass_on(result["key"], result.pop("report"))

    def stop_all(self) -> bool:
        return False
