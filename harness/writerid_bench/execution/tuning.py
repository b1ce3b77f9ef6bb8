"""Trials on Ray Tune."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from writerid_bench.execution.work import Outcome, TrialOrder, attempt


@dataclass(frozen=True)
class Epoch:
    number: int
    values: Mapping[str, float]


Report = Epoch | Outcome | str
"""A string is the traceback of a failure."""


def tune_trials(
    orders: Iterator[TrialOrder], listen: Callable[[str, Report], None], scratch: Path
) -> None:
    """Run the orders in turn on reused workers, passing each report on with its trial's key."""
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(int(ray.cluster_resources()["CPU"]))
    tune.Tuner(
        tune.with_resources(_run, _resources),
        tune_config=tune.TuneConfig(
            search_alg=_InTurn(orders),
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch / "tune"), verbose=0, callbacks=[_Relay(listen)]
        ),
    ).fit()


def _run(config: dict[str, Any]) -> None:
    outcome = attempt(config["order"].run, lambda *epoch: tune.report({"report": Epoch(*epoch)}))
    tune.report({"report": outcome, "done": True})


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([{"CPU": config["order"].cpus, "GPU": config["order"].gpus}])


class _LivesInTheDriver:
    """Tune pickles its searcher and callbacks into snapshots, which nothing here reads."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _InTurn(_LivesInTheDriver, Searcher):
    def __init__(self, orders: Iterator[TrialOrder]) -> None:
        super().__init__()
        self._orders = orders

    def suggest(self, trial_id: str) -> Any:
        order = next(self._orders, None)
        return {"order": order} if order else Searcher.FINISHED

    def on_trial_complete(self, *args: Any, **kwargs: Any) -> None:
        """The order of trials does not depend on their results."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Relay(_LivesInTheDriver, tune.Callback):
    def __init__(self, listen: Callable[[str, Report], None]) -> None:
        self._listen = listen

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        # Taken out, or Tune would hold every trial's model until the sweep ends.
        self._listen(trial.config["order"].key, result.pop("report"))

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        cause = trial.get_error()
        self._listen(trial.config["order"].key, f"{cause}\nThe trial's worker died.")
