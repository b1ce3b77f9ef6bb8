"""Optuna's sampler and pruner, in the terms of a search space and of validation curves."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from writerid_bench.config.search_spaces import Quantiles, SearchDimension, SearchSpace
from writerid_bench.process_state import log_level_kept

Curve = Mapping[int, float]

REDRAWS = 100
STARTING_ROUNDS = 2


def _new_study(**options: Any) -> optuna.Study:
    with log_level_kept("optuna") as logger:
        # Optuna would announce every study.
        logger.setLevel(logging.WARNING)
        return optuna.create_study(direction="maximize", **options)


@dataclass(frozen=True)
class Suggestion:
    """One draw of the sampler: optuna's trial, and a quantile of each distribution."""

    trial: optuna.Trial
    quantiles: Quantiles


class Sampler:
    """Suggests hyperparameters with optuna's TPE, as a quantile of each distribution."""

    def __init__(
        self, space: SearchSpace, batch: int, seed: int, identity: Callable[[Quantiles], str]
    ) -> None:
        """`identity` gives equal keys to draws that make the same configurations."""
        self._identity = identity
        self._axes = space.distributions
        self._distributions = {str(axis.key_path): _distribution(axis) for axis in self._axes}
        self._random = (space.random_draw(seed, number) for number in count())
        self._seen: set[str] = set()
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=STARTING_ROUNDS * batch)
        self._study = _new_study(sampler=sampler)

    def ask(self) -> Suggestion:
        """Return the next draw. One that repeats an earlier draw is replaced by a random one."""
        draw = self._ask()
        if self._identity(draw.quantiles) in self._seen:
            redraws = islice(self._random, REDRAWS)
            fresh = (q for q in redraws if self._identity(q) not in self._seen)
            if quantiles := next(fresh, None):
                self._study.tell(draw.trial, state=TrialState.FAIL)
                self._study.enqueue_trial({str(path): q for path, q in quantiles.items()})
                draw = self._ask()
        self._seen.add(self._identity(draw.quantiles))
        return draw

    def tell(self, draw: Suggestion, scores: Sequence[float], pruned: Sequence[Curve]) -> None:
        """Report a draw's validation scores and pruned curves. Its best grid point counts."""
        if scores:
            self._study.tell(draw.trial, max(scores))
        elif pruned:
            epoch, value = max(max(curve.items()) for curve in pruned)
            draw.trial.report(value, epoch)
            self._study.tell(draw.trial, state=TrialState.PRUNED)
        else:
            self._study.tell(draw.trial, state=TrialState.FAIL)

    def _ask(self) -> Suggestion:
        trial = self._study.ask(self._distributions)
        return Suggestion(
            trial, {axis.key_path: trial.params[str(axis.key_path)] for axis in self._axes}
        )


def _distribution(axis: SearchDimension) -> BaseDistribution:
    return CategoricalDistribution(axis.steps) if axis.kind == "choice" else FloatDistribution(0, 1)


class AshaPruner:
    """Prunes by ASHA (Li et al., 2020), which keeps the best 1/reduction at each rung."""

    def __init__(self, grace_epochs: int, reduction: int) -> None:
        pruner = optuna.pruners.SuccessiveHalvingPruner(grace_epochs, reduction)
        self._study = _new_study(pruner=pruner)
        self._trials: dict[str, tuple[optuna.Trial, int]] = {}

    def behind(self, candidate: str, curve: Curve) -> bool:
        """Report a validation curve's new epochs, and return whether the last fails a rung."""
        trial, seen = self._trials.get(candidate) or (self._study.ask(), -1)
        behind = False
        for epoch in sorted(each for each in curve if each > seen):
            trial.report(curve[epoch], epoch)
            behind = trial.should_prune()
        self._trials[candidate] = trial, max([seen, *curve])
        return behind
