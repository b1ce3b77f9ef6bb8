"""The one place where a running sweep writes to its workspace."""

from functools import cached_property

import numpy as np

from writerid_bench.arrays import Arrays
from writerid_bench.execution.messages import StageOutput, TrialOutput
from writerid_bench.planning.pending_work import TrialJob
from writerid_bench.planning.plan import Plan, record_of
from writerid_bench.trials.fit import Epoch
from writerid_bench.trials.keys import Trial
from writerid_bench.workspace.records import Failure, Pruned
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.writer import ResultWriter


class RunWriter:
    """Stores what the scheduler hands it, and reads back what a resumed run can reuse.

    Creating one writes the sweep's record.
    """

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        self._plan, self.workspace = plan, workspace
        self.write_record()

    def write_record(self) -> None:
        """Write the sweep's record as the plan now stands, and keep it as `record`."""
        self.record = record_of(self._plan)
        self.record.write(self.workspace.record_path(self.record.name))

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

    def write_checkpoint(self, trial: Trial, epoch: Epoch) -> None:
        """Store the checkpoint from which a retry, or the next run, continues the trial."""
        self._results.write_checkpoint(trial, epoch)

    def checkpoints(self, trial: Trial) -> dict[int, Arrays]:
        """Return the trial's latest checkpoints: of its first fit (0) and of its refit (1)."""
        return self._results.checkpoints(trial)

    def stored_fit(self, trial: Trial) -> Arrays | None:
        """Return the trial's stored fit, or None. A damaged one is deleted."""
        return self._results.stored_fit(trial) if trial.key in self.workspace.fits else None

    def write_results(self, job: TrialJob, output: TrialOutput) -> None:
        """Store a finished trial's fit, and a result file for each of its test warps."""
        # The fit goes first: with it, a run cut short here finishes without fitting again.
        if output.newly_fitted:
            self._results.write_fit(job.trial, output.fit)
        self.clean_up(job.trial)
        for warp, test in zip(job.warps, output.tests, strict=True):
            self._results.write(job.trial, warp, output.fit, test, output.hardware)

    def write_pruned(self, key: str, pruned: Pruned) -> None:
        """Store the decision to prune a configuration, so that later runs keep to it."""
        pruned.write(self.workspace.pruned_path(key))

    def write_failure(self, trial: Trial, failure: Failure) -> None:
        """Store why a trial has no results."""
        failure.write(self.workspace.failure_path(trial.key))

    def clean_up(self, trial: Trial) -> None:
        """Delete the checkpoints and any earlier failure of a finished or pruned trial."""
        self.workspace.failure_path(trial.key).unlink(missing_ok=True)
        self._results.discard_checkpoints(trial)

    @cached_property
    def _results(self) -> ResultWriter:
        return ResultWriter(self._plan.benchmark, self.workspace)
