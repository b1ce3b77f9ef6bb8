"""Working through a plan on a running Ray, and storing whatever comes back."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import ray

from writerid_bench.execution.cluster import Cluster
from writerid_bench.execution.object_refs import ObjectRefs
from writerid_bench.execution.resources import TrialResources
from writerid_bench.execution.stage_tasks import SharedStages
from writerid_bench.execution.trial_queue import TrialQueue
from writerid_bench.execution.tune_adapter import Report, tune_trials
from writerid_bench.execution.worker import Fault, Outcome, TrialOrder
from writerid_bench.planning.pending_work import PendingWork, RunStatus, TrialJob
from writerid_bench.planning.plan import Plan
from writerid_bench.progress import Progress
from writerid_bench.trials.fit import Epoch
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.writer import ResultWriter, stored_fit


class Driver:
    def __init__(
        self,
        plan: Plan,
        shares: Mapping[str, TrialResources],
        cluster: Cluster,
        workspace: Workspace,
        progress: Progress,
        run_status: RunStatus,
    ) -> None:
        self._plan, self._shares, self._cluster = plan, shares, cluster
        self._workspace, self._progress, self._run_status = workspace, progress, run_status
        self._limits = plan.sweep.resources
        self._refs = ObjectRefs(plan, shared_disk=cluster.shares_disk)
        self._stages = SharedStages(cluster, self._refs, workspace.stages, self._limits, progress)
        self._writer = ResultWriter(plan.benchmark, workspace)
        self._losses = Counter[str]()
        self._jobs: dict[str, TrialJob] = {}
        self._queue = TrialQueue({})

    def run(self, pending_work: PendingWork) -> None:
        self._stages.run(pending_work)
        self._progress.begin("trials", len(pending_work.counted), pending_work.cached)
        self._jobs = {}
        for job in pending_work.trials:
            if fault := self._stages.fault(job.described, job.shared):
                self._fail(job, fault)
            else:
                self._jobs[job.trial.key] = job
        self._queue = TrialQueue({key: self._share(job) for key, job in self._jobs.items()})
        tune_trials(self, self._limits.time_limit_seconds, self._cluster)

    def busy(self) -> bool:
        return bool(self._queue)

    def next_order(self) -> TrialOrder | None:
        while key := self._queue.start(self._cluster.machines()):
            if self._wanted(job := self._jobs[key]) and (order := self._order(job)):
                return order
            self._queue.end(key)
            self._progress.advance()
        return None

    def watch(self) -> None:
        self._cluster.require(*self._queue.running)

    def receive(self, key: str, report: Report) -> bool:
        job, again = self._jobs[key], False
        if isinstance(report, Epoch) and self._note(job, report):
            return True
        self._progress.detail(str(job.trial), None)
        if not isinstance(report, Fault):
            self._workspace.failure_path(key).unlink(missing_ok=True)
        if isinstance(report, Epoch):
            self._writer.discard_checkpoints(job.trial)
            self._run_status.pruned.add(key)
            self._progress.advance(f"{job.trial}: pruned after epoch {report.number}")
        elif isinstance(report, Outcome):
            self._store(job, report)
        elif again := report.retryable and self._losses[key] < self._limits.retries:
            self._losses[key] += 1
            self._progress.say(f"{job.trial}: its worker was lost; trying again")
        else:
            self._fail(job, report)
        self._queue.end(key, again=again)
        return False

    def _wanted(self, job: TrialJob) -> bool:
        searches = self._plan.searches_with(job.trial)
        return job.control or any(search.wants(job.trial) for search in searches)

    def _share(self, job: TrialJob) -> TrialResources:
        return self._shares[job.trial.configuration.entry] if job.counted else TrialResources()

    def _order(self, job: TrialJob) -> TrialOrder | None:
        """None if its stored fit is damaged. The next agenda then has the stages to fit it."""
        trial, share, refs = job.trial, self._share(job), self._refs
        fit = self._writer.stored_fit(trial) if trial.key in self._workspace.fits else None
        if job.fitted and not fit:
            return None
        method, source = trial.configuration.method, None if fit else trial.configuration.source
        return TrialOrder(
            key=trial.key,
            code=trial.configuration.code,
            method=refs.packed(method, type(method).__module__),
            parts=refs.parts(job.described),
            fold=refs.folds[trial.fold],
            seed=trial.seed,
            shared=[refs.stages[key] for key in job.shared],
            files=refs.files(trial.configuration.files),
            warps=job.warps,
            fit=ray.put(fit) if fit else None,
            source=ray.put(stored_fit(self._workspace, source).model) if source else None,
            checkpoints={n: ray.put(each) for n, each in self._writer.checkpoints(trial).items()},
            **vars(share),
        )

    def _note(self, job: TrialJob, epoch: Epoch) -> bool:
        """Whether the trial is still wanted."""
        self._writer.write_checkpoint(job.trial, epoch)
        values = "".join(f", {name} {value:.3g}" for name, value in epoch.values.items())
        self._progress.detail(str(job.trial), f"epoch {epoch.number}{values}")
        searches = list(self._plan.searches_with(job.trial))
        for search in searches:
            search.watch(job.trial, epoch)
        return any(job.trial.configuration.key not in search.pruned for search in searches)

    def _store(self, job: TrialJob, outcome: Outcome) -> None:
        # The fit goes first: with it, a run cut short here finishes without fitting again.
        if outcome.newly_fitted:
            outcome.fit.notes.stage_seconds = {key: self._stages.seconds[key] for key in job.stages}
            self._writer.write_fit(job.trial, outcome.fit)
        self._writer.discard_checkpoints(job.trial)
        for warp, test in zip(job.warps, outcome.tests, strict=True):
            self._writer.write(job.trial, warp, outcome.fit, test, outcome.hardware)
        for search in self._plan.searches_with(job.trial):
            search.account(job.trial)
        if job.counted:
            self._run_status.computed.add(job.trial.key)
            validation = np.mean(outcome.fit.validation.ranks == 1)
            self._progress.advance(f"{job.trial}: validation {validation:.1%}")

    def _fail(self, job: TrialJob, fault: Fault) -> None:
        failure = Failure(traceback=fault.traceback)
        failure.write(self._workspace.failure_path(job.trial.key))
        self._run_status.failed[job.trial.key] = job.trial, failure
        tell = self._progress.advance if job.counted else self._progress.say
        tell(f"{job.trial}: FAILED: {failure.reason}")
