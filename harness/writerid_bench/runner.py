"""Running sweeps: sweep file -> plan -> trials -> result files -> MLflow."""

import shlex
import socket
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from writerid_bench.config.loading import Request
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.data.dataset import Dataset
from writerid_bench.errors import InputError, RunError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.execution.fork_server import fork_server
from writerid_bench.execution.resources import (
    Machine,
    advice_on_batches,
    may_use_gpu,
    refuse_unmet,
    resources_by_entry,
)
from writerid_bench.files import explain_permission_errors
from writerid_bench.planning.pending_work import RunStatus, pending_work_of
from writerid_bench.planning.plan import Plan, make_plan, record_of
from writerid_bench.progress import Progress
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.tracking.address import credentials_withheld
from writerid_bench.tracking.attempts import AttemptLog
from writerid_bench.tracking.tracker import Tracker
from writerid_bench.workspace.attempts import Outcome
from writerid_bench.workspace.locks import driving
from writerid_bench.workspace.records import curve_name
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.writer import ResultWriter

if TYPE_CHECKING:
    from writerid_bench.execution.cluster import Cluster


@dataclass(frozen=True)
class Finished:
    """A sweep that has run: its scores, what became of its trials, and how many were cached."""

    board: Scoreboard
    run_status: RunStatus
    cached: int


@dataclass
class Runner:
    """Checks the requested sweeps and runs them in turn. Ray starts only if there is work.

    All are checked before any runs, except those that start from an earlier one's model. A mistake
    in a sweep that was named itself refuses the whole run. One in a folder skips only that sweep.
    """

    requests: Sequence[Request]
    workspace: Workspace
    progress: Progress
    folds: Collection[int] | None = None
    address: str | None = None
    """The address of a Ray cluster to join, instead of starting an embedded Ray."""
    tracking_uri: str | None = None

    def __post_init__(self) -> None:
        self.requests = [point for request in self.requests for point in request.points()]
        self.datasets: dict[str, Dataset] = {}
        """The datasets that have been read, which sweeps and a curve's points share."""
        self.resources = ExitStack()
        """Holds Ray, once `machines` or a run has needed it."""
        self.skipped: list[Request] = []
        """The sweeps of folders that had a mistake."""
        self._python: list[str] | None = None
        self._refusals = [r.error for r in self.requests if r.error and not r.in_folder]
        try:
            self._tracker = Tracker(self.workspace, self.tracking_uri)
        except InputError as error:
            self._tracker = Tracker(self.workspace, None)
            self._refusals.append(error)

    def run(self, on_finish: Callable[[Finished], None] = lambda finished: None) -> list[Finished]:
        """Run every sweep, call `on_finish` after each, and return them all.

        Each point of a learning curve counts as a sweep.
        """
        sweeps = [request.sweep for request in self.requests if request.sweep]
        # An existing workspace must record the refusal, so `named` makes it for each sweep.
        for sweep in () if self.workspace.exists else sweeps:
            sweep.refuse_to_write(self.workspace.root, "--workspace")
        self.workspace.require_writable()
        if sweeps and not self._refusals:
            self.workspace.create()
        log = AttemptLog.started(self.requests, self.workspace, self._tracker)
        try:
            for name in log.missing():
                self.progress.say(
                    f"The file of the sweep {name} has gone, which counts as a failure. Put it "
                    f"back, or run `writerid-bench retire {shlex.quote(name)}`."
                )
            return self._run_all(log, on_finish)
        except BaseException as error:
            outcome: Outcome = "refused" if isinstance(error, InputError) else "crashed"
            # On a full disk the attempts stay unfinished, which is a failure too.
            with suppress(OSError):
                log.end(list(log.open), outcome if isinstance(error, Exception) else "interrupted")
            raise

    def named(self, log: AttemptLog | None = None) -> list[tuple[Request, Sweep]]:
        """Return the sweeps that load, each with the name it runs under. A dry run has no `log`."""
        if self._refusals:
            raise self._refusals[0]
        log = log or AttemptLog(self.requests, self.workspace, Tracker(self.workspace, None))
        named = []
        for request, name in zip(self.requests, log.names, strict=True):
            with self.skipping(request):
                if not request.sweep:
                    raise request.error or AssertionError
                request.sweep.refuse_to_write(self.workspace.root, "--workspace")
                _refuse_other_source(request.sweep, log.renamed_beside(request))
                named.append((request, request.sweep.model_copy(update={"name": name})))
                if (curve_name(name) if request.point else name) != request.name:
                    self.progress.say(
                        f"Another sweep is named '{request.name}', so this one runs as '{name}'. "
                        f"To choose its name, set `name:` in {request.file or 'its mapping'}."
                    )
        return named

    @contextmanager
    def skipping(self, request: Request) -> Iterator[None]:
        """Report a mistake in a folder's sweep and go on, for as long as any sweep is left."""
        try:
            with explain_permission_errors():
                yield
        except InputError as error:
            if not request.in_folder or len(self.skipped) + 1 == len(self.requests):
                raise
            self.skipped.append(request)
            self.progress.say(f"Skipping {request.file}. {error}")

    def machines(self) -> list[Machine]:
        """Return the nodes of the cluster at `address`, or else this machine."""
        if self.address:
            return self._cluster.machines()
        return [replace(self._here, gpus=0) if self._gpu_problem else self._here]

    def require_resources(self, plan: Plan) -> None:
        """Raise InputError if the machines cannot run the plan's trials."""
        sweep = plan.sweep
        if not self.address and self._gpu_problem and may_use_gpu(sweep):
            # Training would take many times longer, so only stages fall back to the CPU.
            if any(entry.kind.appetite.gpu for entry in sweep.methods):
                raise InputError(self._gpu_problem)
            reason = " ".join(self._gpu_problem.split())
            self.progress.say(f"The stages of {sweep.name} run on the CPU. {reason}")
        refuse_unmet(wanted := resources_by_entry(plan, self.machines()), self.machines())
        for advice in advice_on_batches(sweep, wanted):
            self.progress.say(advice)

    def _run_all(self, log: AttemptLog, on_finish: Callable[[Finished], None]) -> list[Finished]:
        named, finished = self.named(log), list[Finished]()
        # From the first image on, so that the cache is not pruned under it.
        with driving(self.workspace), self.resources:
            # A new sweep nearly always has work, so its workers' imports overlap the reading.
            if not all(self.workspace.record_path(sweep.name).exists() for _, sweep in named):
                self._start_fork_server()
            plans = []
            for number, (request, sweep) in enumerate(named):
                with self.skipping(request):
                    earlier = [each for _, each in named[:number]]
                    plans.append((request, sweep, self._plan_ahead(sweep, earlier)))
            log.end(log.open.keys() - {sweep.name for _, sweep, _ in plans}, "refused")
            for request, sweep, plan in plans:
                try:
                    with self.skipping(request):
                        plan = plan or self._plan(sweep)
                except InputError as error:
                    if any(each.run_status.failed for each in finished):
                        raise RunError(f"{sweep.name} cannot start. {error}") from error
                    raise
                if not plan:
                    log.end([sweep.name], "refused")
                else:
                    finished.append(self._run(plan, log, last=request is plans[-1][0]))
                    on_finish(finished[-1])
        return finished

    def _plan_ahead(self, sweep: Sweep, earlier: Sequence[Sweep]) -> Plan | None:
        """A sweep that awaits a model has only its data and split checked."""
        if not starts_from(sweep, earlier):
            return self._plan(sweep)
        load_benchmark(sweep.dataset, sweep.protocol, self.workspace.images, loaded=self.datasets)
        return None

    def _plan(self, sweep: Sweep) -> Plan:
        for reader in sweep.readers:
            if reader.model_dump_json() not in self.datasets:
                self.progress.say(f"Reading {reader.title}")
        plan = make_plan(sweep, self.workspace, self.folds, loaded=self.datasets)
        if pending_work_of(plan, self.workspace).trials:
            self.require_resources(plan)
            self._start_fork_server()
        return plan

    def _start_fork_server(self) -> None:
        if not (self.address or self._python):
            with credentials_withheld():
                self._python = self.resources.enter_context(fork_server())

    def _run(self, plan: Plan, log: AttemptLog, *, last: bool) -> Finished:
        workspace, progress, run_status = self.workspace, self.progress, RunStatus()
        # An earlier sweep may have run some of these trials since they were planned.
        plan.advance()
        pending, writer = pending_work_of(plan, workspace), ResultWriter(plan.benchmark, workspace)
        writer.write_record(record_of(plan))
        progress.say(writer.record.description())
        if pending.trials:
            # Before the tracking thread starts, so that the two never import one library at once.
            from writerid_bench.execution.dispatch import Dispatcher
            from writerid_bench.execution.tune_adapter import run_on_tune

        with self._tracker.tracked(
            lambda: writer.record,
            progress,
            live=bool(pending.trials),
            attempt=log.open[writer.record.name],
            # After the last sweep, Ray shuts down while MLflow gets its final update.
            meanwhile=self.resources.close if last else lambda: None,
        ):
            if pending.trials:
                dispatcher = Dispatcher(pending, writer, progress, self._cluster)
                # Ray prints its warnings where only data belongs.
                with redirect_stdout(sys.stderr):
                    run_on_tune(dispatcher)
                pending, run_status = dispatcher.scheduler.pending, dispatcher.scheduler.status
        record = writer.record
        board = Scoreboard(record, workspace)
        outcome: Outcome = "tracking failed" if self._tracker.behind else "finished"
        complete = [entry.name for entry in record.entries if board.of_entry(entry, 0).complete]
        # The board also has the failures of folds that this run left out.
        failed = run_status.failed or board.failures
        log.end([record.name], "trials failed" if failed else outcome, complete)
        return Finished(board, run_status, max(0, pending.cached - len(run_status.computed)))

    @cached_property
    def _here(self) -> Machine:
        try:
            wanted = any(may_use_gpu(request.sweep) for request in self.requests if request.sweep)
        except (Exception, SystemExit):
            # A mistake in a user's method is reported when its own sweep is planned.
            wanted = True
        return Machine.here(look_for_gpus=wanted)

    @cached_property
    def _gpu_problem(self) -> str | None:
        if not self._here.gpus:
            return None
        from writerid_bench.nn.device import gpu_problem

        problem = gpu_problem()
        return problem and f"This machine ({socket.gethostname()}) cannot use its GPU. {problem}"

    @cached_property
    def _cluster(self) -> "Cluster":
        from writerid_bench.execution.cluster import embedded, joined

        address = self.address
        cluster = joined(address) if address else embedded(self.machines()[0], self._python)
        with credentials_withheld():
            return self.resources.enter_context(cluster)


def starts_from(sweep: Sweep, earlier: Sequence[Sweep]) -> bool:
    """Return whether a sweep starts from a model of the earlier sweeps, and must wait for them."""
    entries = {f"{other.name}/{entry.name}" for other in earlier for entry in other.methods}
    return not entries.isdisjoint(_sources(sweep))


def _sources(sweep: Sweep) -> Iterator[str]:
    """The entries whose models a sweep starts from, as `sweep/entry`."""
    methods = (method for entry in sweep.methods for method in entry.configurations(sweep.search))
    return (source.name for method in methods if (source := method.source()))


def _refuse_other_source(sweep: Sweep, renamed: Mapping[str, str]) -> None:
    """A sweep would otherwise start from another study's model in place of its neighbour's."""
    for declared, name in renamed.items():
        if any(source.startswith(f"{declared}/") for source in _sources(sweep)):
            raise InputError(
                f"{sweep.name} starts from a model of '{declared}', which is another study's "
                f"sweep. The one in its own folder runs as '{name}'. Write that in init_from."
            )
