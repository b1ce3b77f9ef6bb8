"""What is left to compute of a plan, given what a workspace holds."""

from collections.abc import Collection
from dataclasses import dataclass, field

from writerid_bench.arrays import Indices
from writerid_bench.errors import InputError
from writerid_bench.evaluation.parts import Parts, fitted_rows
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method, Stage
from writerid_bench.results.workspace import Workspace
from writerid_bench.source import source_key
from writerid_bench.sweep.plan import Plan, Trial

Descriptions = dict[Warp, list[str]]
"""The keys of a method's image stages under each warp."""


@dataclass(frozen=True)
class ImageJob:
    stage: Stage
    warp: Warp


@dataclass(frozen=True)
class FoldJob:
    stage: Stage
    rows: Indices
    seed: int
    described: Descriptions


@dataclass(frozen=True)
class TrialJob:
    trial: Trial
    warps: list[Warp]
    """The test warps that have no result yet."""
    described: Descriptions
    shared: list[str]
    """The keys of its fold stage for each fit."""


@dataclass
class Agenda:
    """Stages are by key, and include those that the workspace has cached."""

    plan: Plan
    requested: list[Trial]
    trials: list[TrialJob] = field(default_factory=list)
    image_stages: dict[str, ImageJob] = field(default_factory=dict)
    fold_stages: dict[str, FoldJob] = field(default_factory=dict)

    def add(self, trial: Trial, warps: list[Warp]) -> None:
        method, fold = trial.configuration.method, self.plan.benchmark.split.folds[trial.fold]
        training = {warp: self._describe(method, warp) for warp in method.training_warps()}
        shared = []
        if stage := method.fold_stage():
            for rows in fitted_rows(fold, refit=method.refit):
                inputs = self.plan.benchmark.dataset.images_key, list(training.items())
                shared.append(_key(stage, inputs, rows.tolist(), trial.seed))
                self.fold_stages[shared[-1]] = FoldJob(stage, rows, trial.seed, training)
        scored = {warp: self._describe(method, warp) for warp in (NO_WARP, *warps)}
        self.trials.append(TrialJob(trial, warps, training | scored, shared))

    def _describe(self, method: Method, warp: Warp) -> list[str]:
        images = self.plan.benchmark.dataset.images_key
        jobs = {_key(s, images, warp): ImageJob(s, warp) for s in method.image_stages()}
        self.image_stages |= jobs
        return list(jobs)


def make_agenda(plan: Plan, workspace: Workspace, folds: Collection[int] | None = None) -> Agenda:
    count = len(plan.benchmark.split.folds)
    if wrong := [fold for fold in folds or () if fold not in range(count)]:
        raise InputError(
            f"--folds {wrong[0]}: the sweep {plan.sweep.name} has folds 0 to {count - 1}."
        )
    agenda = Agenda(plan, [trial for trial in plan.trials if folds is None or trial.fold in folds])
    for trial in agenda.requested:
        if missing := [w for w in plan.sweep.test_warp if not workspace.result(trial.result_id(w))]:
            agenda.add(trial, missing)
    return agenda


def _key(stage: Stage, *inputs: object) -> str:
    code = source_key(stage.function.__module__, Parts.__module__)
    return key_of(code, stage.function.__qualname__, stage.arguments, inputs)
