"""Running sweeps: sweep file -> plan -> trials -> result files -> MLflow."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from writerid_bench.errors import InputError, RunError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.execution.resources import Machine, refuse_unmet, shares
from writerid_bench.progress import Progress
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.results.record import SweepRecord
from writerid_bench.results.workspace import Workspace
from writerid_bench.sweep.agenda import Ledger, make_agenda
from writerid_bench.sweep.model import Sweep
from writerid_bench.sweep.plan import Plan, make_plan
from writerid_bench.sweep.recording import record_of
from writerid_bench.tracking.drivers import driving
from writerid_bench.tracking.live import Tracker

if TYPE_CHECKING:
    from writerid_bench.execution.cluster import Cluster


@dataclass(frozen=True)
class Finished:
    board: Scoreboard
    ledger: Ledger
    cached: int


@dataclass
class Runner:
    """Sweeps are checked up front unless they await a model. Ray starts only if there is work."""

    sweeps: Sequence[Sweep]
    workspace: Workspace
    progress: Progress
    folds: Collection[int] | None = None
    address: str | None = None
    """Of a Ray cluster to join, in place of an embedded one."""
    tracking_uri: str | None = None

    def __post_init__(self) -> None:
        ((name, count),) = Counter(sweep.name for sweep in self.sweeps).most_common(1)
        if count > 1:
            raise InputError(f"Two sweeps are named '{name}'. Give each its own name.")
        self._tracker = Tracker(self.workspace, self.tracking_uri)
        self.resources = ExitStack()
        """Holds Ray, once `machines` or a run has needed it."""

    def run(self, on_finish: Callable[[Finished], None] = lambda finished: None) -> list[Finished]:
        for sweep in self.sweeps:
            sweep.dataset.refuse_to_write(self.workspace.root, "--workspace")
        self.workspace.create()
        # From the first image on, so that the cache is not pruned under it.
        with driving(self.workspace), self.resources:
            plans = list(map(self._plan_ahead, range(len(self.sweeps))))
            finished: list[Finished] = []
            for sweep, plan in zip(self.sweeps, plans, strict=True):
                try:
                    plan = plan or self._plan(sweep)
                except InputError as error:
                    if any(each.ledger.failed for each in finished):
                        raise RunError(f"{sweep.name} cannot start. {error}") from error
                    raise
                finished.append(self._run(plan))
                on_finish(finished[-1])
            return finished

    def machines(self) -> list[Machine]:
        return self._cluster.machines() if self.address else [self._here]

    def _plan_ahead(self, number: int) -> Plan | None:
        """A sweep that awaits a model has only its data and split checked."""
        if not starts_from(sweep := self.sweeps[number], self.sweeps[:number]):
            return self._plan(sweep)
        load_benchmark(sweep.dataset, sweep.protocol, self.workspace.images)
        return None

    def _plan(self, sweep: Sweep) -> Plan:
        self.progress.say(f"Reading {sweep.dataset.title}")
        plan = make_plan(sweep, self.workspace, self.folds)
        if make_agenda(plan, self.workspace).trials:
            refuse_unmet(shares(plan, self.machines()), self.machines())
        return plan

    def _run(self, plan: Plan) -> Finished:
        workspace, progress, ledger = self.workspace, self.progress, Ledger()
        # An earlier sweep may have run some of these trials since they were planned.
        plan.advance()
        agenda, record = make_agenda(plan, workspace), self._record(plan)
        progress.say(record.description())
        if agenda.trials:
            # Before the tracking thread starts, so that the two never import one library at once.
            from writerid_bench.execution.driver import Driver

        with self._tracker.tracked(lambda: record, progress, live=bool(agenda.trials)):
            if agenda.trials:
                wanted = shares(plan, self.machines())
                driver = Driver(plan, wanted, self._cluster, workspace, progress, ledger)
            while agenda.trials:
                # Ray prints its warnings where only data belongs.
                with redirect_stdout(sys.stderr):
                    driver.run(agenda)
                plan.advance()
                agenda, record = make_agenda(plan, workspace, ledger.failed), self._record(plan)
        cached = max(0, agenda.cached - len(ledger.computed))
        return Finished(Scoreboard(record, workspace), ledger, cached)

    def _record(self, plan: Plan) -> SweepRecord:
        record = record_of(plan)
        record.write(self.workspace.record_path(record.name))
        return record

    @cached_property
    def _here(self) -> Machine:
        methods = [entry.kind for sweep in self.sweeps for entry in sweep.methods]
        return Machine.here(look_for_gpus=any(method.appetite.gpu for method in methods))

    @cached_property
    def _cluster(self) -> "Cluster":
        from writerid_bench.execution.cluster import embedded, joined

        return self.resources.enter_context(
            joined(self.address) if self.address else embedded(self._here)
        )


def starts_from(sweep: Sweep, earlier: Sequence[Sweep]) -> bool:
    """Whether it needs a model of theirs, and so can be planned only once they have run."""
    entries = {f"{other.name}/{entry.name}" for other in earlier for entry in other.methods}
    methods = (method for entry in sweep.methods for method in entry.configurations(sweep.search))
    return any((source := method.source()) and source.name in entries for method in methods)
