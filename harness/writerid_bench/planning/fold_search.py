"""One entry's search inside one fold. Its whole state is rebuilt from stored results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from writerid_bench.config.search_spaces import Quantiles
from writerid_bench.config.sweep_file import Entry, Sweep
from writerid_bench.evaluation.metrics import validation_top1
from writerid_bench.keys import key_of, seed_of
from writerid_bench.methods.base import WATCHED_CURVE, Method
from writerid_bench.trials.fit import Epoch
from writerid_bench.trials.keys import Configuration, Trial
from writerid_bench.workspace.records import Pruned
from writerid_bench.workspace.results import Result
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from writerid_bench.planning.optuna_search import AshaPruner, Sampler, Suggestion


class FoldSearch:
    """Tracks which configurations one entry tries in one fold: its draws, pruning and budget.

    A candidate is a configuration's trials in this fold, one for each seed. The search only reads
    the workspace, and the scheduler stores what it decides.
    """

    def __init__(
        self,
        sweep: Sweep,
        entry: Entry,
        fold: int,
        listed: Sequence[Configuration],
        configure: Callable[[Method], Configuration],
        make_trial: Callable[[Configuration, int, int], Trial],
        workspace: Workspace,
    ) -> None:
        self.fold, self._sweep, self._entry, self._workspace = fold, sweep, entry, workspace
        self._listed, self._configure, self._make_trial = listed, configure, make_trial
        self._start()

    def _start(self) -> None:
        sweep = self._sweep
        for lazy in ("_sampler", "_pruner"):
            vars(self).pop(lazy, None)
        self._told_failed: list[Trial] = []
        self._candidates: dict[str, list[Trial]] = {}
        self._seconds: dict[str, float] = {}
        self._total_seconds = 0.0
        self._round: list[tuple[Suggestion, list[str]]] = []
        self.pruned: dict[str, Pruned] = {}
        self.draws_left = 0
        if sweep.search.algorithm == "optuna" and self._entry.space.distributions:
            self.draws_left = sweep.search.samples
        else:
            for configuration in self._listed:
                self._add(configuration)

    def __contains__(self, trial: Trial) -> bool:
        return trial.configuration.key in self._candidates and trial.seed in self._sweep.seeds

    def trials(self) -> Iterator[Trial]:
        """Return the trials of the candidates that are neither pruned nor beyond the budget."""
        return (trial for each in self._candidates.values() for trial in each if self.wants(trial))

    def wants(self, trial: Trial) -> bool:
        """Return whether a trial should run: its candidate is not pruned, and budget is left.

        A candidate with one finished seed goes on past the budget, so that it has all its seeds.
        """
        if (key := trial.configuration.key) in self.pruned:
            return False
        return not self._spent or any(each.key in self._seconds for each in self._candidates[key])

    def charge_budget(self, trial: Trial) -> None:
        """Count a trial against the budget, if it has a result."""
        if self._sweep.search.budget_seconds and (result := self._result(trial)):
            self._spend(trial, result.info.fit_seconds)

    def prune_if_behind(self, trial: Trial, epoch: Epoch) -> Pruned | None:
        """Prune the trial's candidate if its first seed falls behind, and return that decision."""
        key, curve = trial.configuration.key, epoch.notes.curves.get(WATCHED_CURVE)
        judged = self._sweep.search.pruning == "asha" and trial.seed == self._sweep.seeds[0]
        if not (judged and curve) or key in self.pruned or epoch.number == epoch.epochs:
            return None
        if not self._pruner.behind(key, curve):
            return None
        label, seconds = trial.configuration.label, epoch.notes.seconds
        self.pruned[key] = Pruned(label=label, fold=self.fold, curve=curve, seconds=seconds)
        self._spend(trial, seconds)
        return self.pruned[key]

    def advance(self) -> None:
        """Draw optuna's next batch once the last has ended, so any cluster draws the same."""
        if any(map(self._result, self._told_failed)):
            # A failed trial has succeeded since, so a replay would make other draws.
            self._start()
        search = self._sweep.search
        while self.draws_left and all(map(self._ended, self._in_round())):
            self._told_failed += [
                t for t in self._in_round() if self.wants(t) and not self._result(t)
            ]
            for draw, keys in self._round:
                self._tell(draw, keys)
            count = 0 if self._spent else min(search.batch, self.draws_left)
            self.draws_left = self.draws_left - count if count else 0
            draws = [self._sampler.ask() for _ in range(count)]
            self._round = [(draw, self._add_draw(draw)) for draw in draws]

    @property
    def _spent(self) -> bool:
        budget = self._sweep.search.budget_seconds
        return budget is not None and self._total_seconds >= budget

    def _spend(self, trial: Trial, seconds: float) -> None:
        self._total_seconds += seconds - self._seconds.get(trial.key, 0)
        self._seconds[trial.key] = seconds

    def _add(self, configuration: Configuration) -> str:
        if (key := configuration.key) in self._candidates:
            return key
        trials = [self._make_trial(configuration, self.fold, seed) for seed in self._sweep.seeds]
        self._candidates[key] = trials
        for trial in trials:
            self.charge_budget(trial)
        if self._sweep.search.pruning == "asha":
            if (path := self._workspace.pruned_path(self.pruning_key(key))).is_file():
                self.pruned[key] = pruned = Pruned.read(path)
                self._spend(trials[0], pruned.seconds)
                self._pruner.behind(key, pruned.curve)
            elif result := self._result(trials[0]):
                self._pruner.behind(key, result.info.curves.get(WATCHED_CURVE, {}))
        return key

    def _add_draw(self, draw: "Suggestion") -> list[str]:
        return [self._add(self._configure(method)) for method in self._methods(draw.quantiles)]

    def _methods(self, draw: Quantiles) -> Iterator[Method]:
        for point in self._entry.space.points_at(draw):
            # Values that are each allowed may not go together.
            with suppress(ValidationError):
                yield self._entry.method_at(point)

    def _in_round(self) -> Iterator[Trial]:
        return (trial for _, keys in self._round for key in keys for trial in self._candidates[key])

    def _ended(self, trial: Trial) -> bool:
        failed = self._workspace.failure_path(trial.key).is_file()
        return failed or not self.wants(trial) or bool(self._result(trial))

    def _tell(self, draw: "Suggestion", keys: list[str]) -> None:
        finished = [
            list(map(self._result, self._candidates[k])) for k in keys if k not in self.pruned
        ]
        scores = [validation_top1(list(filter(None, each))) for each in finished if all(each)]
        curves = [self.pruned[key].curve for key in keys if key in self.pruned]
        self._sampler.tell(draw, list(map(float, scores)), curves)

    def _result(self, trial: Trial) -> Result | None:
        """The trial's result under any test warp, since all hold the same validation scores."""
        results = map(self._workspace.result, map(trial.result_id, self._sweep.test_warps))
        return next(filter(None, results), None)

    def pruning_key(self, candidate: str) -> str:
        """Return the key under which the decision to prune a configuration is stored."""
        search = self._sweep.search
        rules = search.grace_epochs, search.reduction
        return key_of(self._sweep.name, self._entry.name, rules, self._candidates[candidate][0].key)

    @cached_property
    def _sampler(self) -> "Sampler":
        from writerid_bench.planning.optuna_search import Sampler

        search, space = self._sweep.search, self._entry.space
        seed = seed_of(search.seed, self.fold)
        return Sampler(space, search.batch, seed, lambda draw: key_of(list(self._methods(draw))))

    @cached_property
    def _pruner(self) -> "AshaPruner":
        from writerid_bench.planning.optuna_search import AshaPruner

        return AshaPruner(self._sweep.search.grace_epochs, self._sweep.search.reduction)
