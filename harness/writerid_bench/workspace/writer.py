"""The one place where a running sweep writes to its workspace, and reads its fits back."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays
from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write
from writerid_bench.imaging.warp import Warp
from writerid_bench.protocols.benchmark import Benchmark
from writerid_bench.trials.fit import OUTDATED, Epoch, Fit
from writerid_bench.trials.keys import Trial
from writerid_bench.trials.provenance import library_versions
from writerid_bench.trials.ranking import Scored
from writerid_bench.trials.tasks import StageOutput, TrialOutput
from writerid_bench.workspace.records import Failure, Pruned, SweepRecord
from writerid_bench.workspace.results import ResultInfo, SampleTable, write_result
from writerid_bench.workspace.workspace import Workspace

SEEN = "seen"
"""The array of a stored fit that holds the hashes of the samples that it has learnt from."""


class ResultWriter:
    """Stores what a run on one benchmark produces, and reads back what a resumed run can reuse."""

    def __init__(self, benchmark: Benchmark, workspace: Workspace) -> None:
        self._benchmark, self.workspace = benchmark, workspace

    def write_record(self, record: SweepRecord) -> None:
        """Store the sweep's record, and keep it as `record`."""
        self.record = record
        record.write(self.workspace.record_path(record.name))

    def write_stage(self, key: str, output: StageOutput) -> None:
        """Put a stage's arrays and its compute time in the workspace's stage cache."""
        self.workspace.stages.put(key, output.arrays)
        self.workspace.stages.put(f"{key}-seconds", {"seconds": np.array([output.seconds])})

    def cached_stage(self, key: str) -> StageOutput | None:
        """Return a stage's output from the cache, or None if it is missing or damaged."""
        timing = self.workspace.stages.get(f"{key}-seconds")
        if timing and (arrays := self.workspace.stages.get(key)) is not None:
            return StageOutput(arrays, float(timing["seconds"].sum()))
        return None

    def write_pruned(self, key: str, pruned: Pruned) -> None:
        """Store the decision to prune a configuration, so that later runs keep to it."""
        pruned.write(self.workspace.pruned_path(key))

    def write_failure(self, trial: Trial, failure: Failure) -> None:
        """Store why a trial has no results."""
        failure.write(self.workspace.failure_path(trial.key))

    def write_checkpoint(self, trial: Trial, epoch: Epoch) -> None:
        """Store an epoch's checkpoint, replacing the last one of the same fit."""
        self.workspace.checkpoints.put(_checkpoint_keys(trial)[epoch.fit], epoch.checkpoint)

    def checkpoints(self, trial: Trial) -> dict[int, Arrays]:
        """Return the stored checkpoints of a trial's first fit (0) and refit (1)."""
        stored = map(self.workspace.checkpoints.get, _checkpoint_keys(trial))
        return {fit: arrays for fit, arrays in enumerate(stored) if arrays}

    def clean_up(self, trial: Trial) -> None:
        """Delete the checkpoints and any earlier failure of a finished or pruned trial."""
        self.workspace.failure_path(trial.key).unlink(missing_ok=True)
        for key in _checkpoint_keys(trial):
            self.workspace.checkpoints.discard(key)

    def stored_fit(self, trial: Trial) -> Arrays | None:
        """Return a trial's stored fit or None. A damaged one is deleted, to be fitted again."""
        if trial.key not in self.workspace.fits:
            return None
        if arrays := self.workspace.fits.get(trial.key):
            with suppress(KeyError, TypeError, ValueError):
                Fit.from_arrays(arrays)
                return arrays if _ranked_by(trial) in arrays else {**arrays, OUTDATED: np.empty(0)}
        self.workspace.fits.discard(trial.key)
        return None

    def write_results(self, trial: Trial, warps: Sequence[Warp], output: TrialOutput) -> None:
        """Store a finished trial's fit, and a result file for each of its test warps."""
        # The fit goes first: with it, a run cut short here finishes without fitting again.
        if output.newly_fitted:
            self.write_fit(trial, output.fit)
        self.clean_up(trial)
        for warp, test in zip(warps, output.tests, strict=True):
            self.write(trial, warp, output.fit, test, output.hardware)

    def write_fit(self, trial: Trial, fit: Fit) -> None:
        """Store a fit and its pictures, with hashes of all that it or its source learnt from."""
        seen = self._hashes[trial.fold]
        if source := trial.configuration.source:
            seen = np.union1d(seen, hashes_seen(self.workspace, source))
        arrays = {**fit.as_arrays(), SEEN: seen, _ranked_by(trial): np.empty(0)}
        self.workspace.fits.put(trial.key, arrays)
        for name, picture in fit.pictures.items():
            with atomic_write(self.workspace.pictures(trial.key) / f"{name}.png") as scratch:
                scratch.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

    def write(self, trial: Trial, warp: Warp, fit: Fit, test: Scored, hardware: str) -> None:
        """Store a trial's result under one test warp."""
        fold, configuration = self._benchmark.split.folds[trial.fold], trial.configuration
        info = ResultInfo(
            id=trial.result_id(warp),
            benchmark=self._benchmark.name,
            method=configuration.method.name,
            params=configuration.params,
            test_warp=warp,
            fold=trial.fold,
            seed=trial.seed,
            length_bin=self._table.length_bin,
            fit_seconds=fit.notes.seconds,
            stage_seconds=fit.notes.stage_seconds,
            curves=fit.notes.curves,
            verification=test.verification,
            open_set=bool(fold.strangers),
            code=configuration.code,
            libraries=library_versions(),
            hardware=hardware,
        )
        columns = self._table.columns(fold, fit.validation, test, fit.validation_strangers)
        write_result(self.workspace.result_path(info.id), info, columns)

    @cached_property
    def _table(self) -> SampleTable:
        dataset = self._benchmark.dataset
        return SampleTable(dataset.samples, holds_words=dataset.holds_words)

    @cached_property
    def _hashes(self) -> list[NDArray[np.uint64]]:
        hashes = self._benchmark.dataset.sample_hashes
        return [np.unique(hashes[fold.fitted]) for fold in self._benchmark.split.folds]


def _ranked_by(trial: Trial) -> str:
    """Name the empty array by which a stored fit records the code that ranked its validation."""
    return f"ranked_by/{trial.configuration.code.scoring}"


def _checkpoint_keys(trial: Trial) -> list[str]:
    """Return the checkpoint keys of the first fit and of the refit."""
    return [f"{trial.key}-{fit}" for fit in range(2)]


def stored_fit(workspace: Workspace, trial_key: str) -> Fit:
    """Read a trial's fit, which must be in the workspace."""
    return Fit.from_arrays(_stored(workspace, trial_key))


def hashes_seen(workspace: Workspace, trial_key: str) -> NDArray[np.uint64]:
    """Return the hashes of the samples and pages that a trial's model has learnt from."""
    return _stored(workspace, trial_key)[SEEN]


def _stored(workspace: Workspace, trial_key: str) -> Arrays:
    if (arrays := workspace.fits.get(trial_key)) is None:
        raise InputError(f"The model {trial_key} in {workspace.fits.folder} is damaged. Delete it.")
    return arrays
