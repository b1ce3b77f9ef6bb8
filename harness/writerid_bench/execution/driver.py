"""Working through an agenda on a running Ray, and storing whatever comes back."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import ray

from writerid_bench.execution.resources import Share
from writerid_bench.execution.stages import SharedStages
from writerid_bench.execution.tuning import Epoch, Report, tune_trials
from writerid_bench.execution.work import Outcome, Reference, StoredCheckpoints, TrialOrder
from writerid_bench.progress import Progress
from writerid_bench.results.record import Failure
from writerid_bench.results.workspace import Workspace
from writerid_bench.sweep.agenda import Agenda, TrialJob
from writerid_bench.sweep.plan import Trial
from writerid_bench.sweep.sources import stored_fit
from writerid_bench.sweep.writing import ResultWriter


class Driver:
    def __init__(
        self, agenda: Agenda, shares: Mapping[str, Share], workspace: Workspace, progress: Progress
    ) -> None:
        self._agenda, self._shares = agenda, shares
        self._workspace, self._progress = workspace, progress
        self._waiting = {job.trial.key: job for job in agenda.trials}
        self._stages = SharedStages(agenda, workspace.stages, progress)
        self._writer = ResultWriter(agenda.plan, workspace)

    def run(self, scratch: Path) -> None:
        self._stages.run()
        cached = len(self._agenda.requested) - len(self._waiting)
        self._progress.begin("trials", len(self._waiting), cached)
        for job in self._agenda.trials:
            if traceback := self._stages.failure(job.described, job.shared):
                self._receive(job.trial.key, traceback)
        if self._waiting:
            tune_trials(self._orders(), self._receive, scratch)
        for key in list(self._waiting):
            self._receive(key, "Ray Tune ended without running this trial.")

    def _orders(self) -> Iterator[TrialOrder]:
        """Made as Tune asks for them. Equal shares go together, so that workers are reused."""
        folds = [ray.put(fold) for fold in self._agenda.plan.benchmark.split.folds]
        for job in sorted(self._waiting.values(), key=lambda job: self._share(job).cpus):
            trial, share = job.trial, self._share(job)
            fit = self._workspace.fits.get(trial.key)
            yield TrialOrder(
                key=trial.key,
                method=trial.configuration.method,
                parts=self._stages.parts(job.described),
                fold=folds[trial.fold],
                seed=trial.seed,
                shared=[self._stages.outputs[key] for key in job.shared],
                files=trial.configuration.files,
                warps=job.warps,
                fit=ray.put(fit) if fit else None,
                source=self._source(trial),
                checkpoints=StoredCheckpoints(self._workspace.checkpoints, trial.key),
                cpus=share.cpus,
                gpus=share.gpus,
            )

    def _source(self, trial: Trial) -> "Reference | None":
        if not (key := trial.configuration.source):
            return None
        return ray.put(stored_fit(self._workspace, key).model)

    def _share(self, job: TrialJob) -> Share:
        return self._shares[job.trial.configuration.method.name]

    def _receive(self, key: str, report: Report) -> None:
        if key not in self._waiting:
            return
        trial = self._waiting[key].trial
        if isinstance(report, Epoch):
            values = "".join(f", {name} {value:.3g}" for name, value in report.values.items())
            self._progress.detail(str(trial), f"epoch {report.number}{values}")
            return
        job = self._waiting.pop(key)
        self._progress.detail(str(trial), None)
        if isinstance(report, Outcome):
            self._store(job, report)
            validation = np.mean(report.fit.validation.ranks == 1)
            self._progress.advance(f"{trial}: validation {validation:.1%}")
        else:
            failure = Failure(traceback=report)
            failure.write(self._workspace.failure_path(key))
            self._progress.advance(f"{trial}: FAILED: {failure.reason}")

    def _store(self, job: TrialJob, outcome: Outcome) -> None:
        # The fit goes first: with it, a run cut short here finishes without fitting again.
        if outcome.newly_fitted:
            self._writer.write_fit(job.trial, outcome.fit)
        StoredCheckpoints(self._workspace.checkpoints, job.trial.key).discard()
        for warp, test in zip(job.warps, outcome.tests, strict=True):
            self._writer.write(job.trial, warp, outcome.fit, test, outcome.hardware)
