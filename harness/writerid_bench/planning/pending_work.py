"""Working out which trials and stages of a plan a workspace still lacks."""

from collections.abc import Container
from dataclasses import dataclass, field

from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of, key_of_bytes
from writerid_bench.planning.plan import Plan
from writerid_bench.trials.keys import Configuration, Trial
from writerid_bench.trials.runner import SMALL_VALIDATION
from writerid_bench.trials.stages import Descriptions, FoldJob, ImageJob, image_jobs
from writerid_bench.trials.trial_data import fitted_rows
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.workspace import Workspace


@dataclass(frozen=True)
class TrialJob:
    """A trial that lacks results, with the stages that it waits for."""

    trial: Trial
    warps: list[Warp]
    """The test warps that have no result yet."""
    described: Descriptions
    shared: list[str]
    """The keys of its fold stage for each fit."""
    fitted: bool
    """Whether its fit is stored. It then has only the stages that scoring needs."""
    counted: bool
    """Whether an entry asks for it."""
    control: bool

    @property
    def stages(self) -> list[str]:
        """The keys of the stages that the trial's fit needs."""
        warps = {NO_WARP, *self.trial.configuration.method.training_warps()}
        return sorted({*(key for warp in warps for key in self.described[warp]), *self.shared})


@dataclass
class PendingWork:
    """The trials that a plan still needs, and their stages by key, cached ones included."""

    plan: Plan
    cached: int = 0
    """How many of the entries' trials have all their results."""
    trials: list[TrialJob] = field(default_factory=list)
    image_stages: dict[str, ImageJob] = field(default_factory=dict)
    fold_stages: dict[str, FoldJob] = field(default_factory=dict)

    @property
    def counted(self) -> list[TrialJob]:
        """The pending trials that an entry asks for, which leaves out a mere control."""
        return [job for job in self.trials if job.counted]

    def add(
        self, trial: Trial, warps: list[Warp], *, fitted: bool, counted: bool, control: bool
    ) -> None:
        """Add a trial and the stages that it needs for its fit and for these test warps."""
        configuration = trial.configuration
        described: Descriptions = {}
        shared: list[str] = []
        if not fitted:
            training = configuration.method.training_warps()
            described = {warp: self._add_image_stages(configuration, warp) for warp in training}
            shared = self._add_fold_stages(trial, described)
        # New scoring code may have to score a large validation part again.
        large = len(self.plan.benchmark.split.folds[trial.fold].validation) > SMALL_VALIDATION
        for warp in warps if fitted and not large else (NO_WARP, *warps):
            described = described | {warp: self._add_image_stages(configuration, warp)}
        self.trials.append(TrialJob(trial, warps, described, shared, fitted, counted, control))

    def _add_fold_stages(self, trial: Trial, training: Descriptions) -> list[str]:
        """Add the trial's fold stage for each of its fits, and return their keys."""
        method, files = trial.configuration.method, trial.configuration.files
        if not (stage := method.fold_stage()):
            return []
        benchmark, module, keys = self.plan.benchmark, type(method).__module__, []
        fold, images = benchmark.split.folds[trial.fold], benchmark.dataset.images_key
        if stage.labelled:
            training = {warp: [] for warp in training}
            images = key_of(images, benchmark.dataset.fingerprint)
        for rows in fitted_rows(fold, refit=method.refit):
            job = FoldJob(stage, stage.among(files), module, rows, trial.seed, training)
            keys.append(
                job.key(images, [*training.items()], key_of_bytes(rows.tobytes()), job.seed)
            )
            self.fold_stages[keys[-1]] = job
        return keys

    def _add_image_stages(self, configuration: Configuration, warp: Warp) -> list[str]:
        images = self.plan.benchmark.dataset.images_key
        keyed = image_jobs(configuration.method, configuration.files, images, warp)
        self.image_stages |= keyed
        return list(keyed)


@dataclass(frozen=True)
class RunStatus:
    """What became of the trials that one run took up, by their keys."""

    computed: set[str] = field(default_factory=set)
    pruned: set[str] = field(default_factory=set)
    failed: dict[str, tuple[Trial, Failure]] = field(default_factory=dict)


def pending_work_of(plan: Plan, workspace: Workspace, failed: Container[str] = ()) -> PendingWork:
    """Return the trials of a plan that lack a result, but for the keys in `failed`."""
    requested = {trial.key: trial for trial in plan.requested()}
    controls = {plan.controls[fold].key: plan.controls[fold] for fold in plan.folds}
    keys = list(requested)
    if plan.sweep.search.adaptive:
        # What runs first decides what runs at all, and a grid's order would favour one corner.
        keys.sort(
            key=lambda key: key_of(plan.sweep.search.seed, requested[key].configuration.params)
        )

    pending_work = PendingWork(plan)
    for key in dict.fromkeys([*controls, *keys]):
        trial, counted = requested.get(key) or controls[key], key in requested
        warps = [*(plan.sweep.test_warps if counted else ()), *([NO_WARP] * (key in controls))]
        missing = [w for w in dict.fromkeys(warps) if not workspace.result(trial.result_id(w))]
        if missing and key not in failed:
            fitted = key in workspace.fits
            pending_work.add(
                trial, missing, fitted=fitted, counted=counted, control=key in controls
            )
        pending_work.cached += counted and not missing
    return pending_work
