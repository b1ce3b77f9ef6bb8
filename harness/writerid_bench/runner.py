"""Running sweeps: sweep file -> plan -> trials -> result files -> MLflow."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.execution.resources import Machine, refuse_unmet, shares
from writerid_bench.methods.registry import METHODS
from writerid_bench.progress import Progress
from writerid_bench.results.record import Failure
from writerid_bench.results.workspace import Workspace
from writerid_bench.sweep.agenda import make_agenda
from writerid_bench.sweep.model import Sweep
from writerid_bench.sweep.plan import Plan, Trial, make_plan
from writerid_bench.sweep.recording import record_of
from writerid_bench.tracking.live import tracked


@dataclass(frozen=True)
class Finished:
    board: Scoreboard
    computed: int
    cached: int
    failed: list[tuple[Trial, Failure]]


def machine_for(sweeps: Sequence[Sweep]) -> Machine:
    methods = [METHODS[entry.method] for sweep in sweeps for entry in sweep.methods]
    return Machine.here(look_for_gpus=any(method.appetite.gpu for method in methods))


class Runner:
    """Sweeps are checked up front unless they await a model. Ray starts only if there is work."""

    def __init__(
        self,
        sweeps: Sequence[Sweep],
        workspace: Workspace,
        progress: Progress,
        folds: Collection[int] | None = None,
    ) -> None:
        ((name, count),) = Counter(sweep.name for sweep in sweeps).most_common(1)
        if count > 1:
            raise InputError(f"Two sweeps are named '{name}'. Give each its own name.")
        self._sweeps, self._workspace, self._progress, self._folds = (
            sweeps,
            workspace,
            progress,
            folds,
        )
        self._machine = machine_for(sweeps)
        self._cluster = ExitStack()

    def run(self) -> list[Finished]:
        plans = {
            sweep.name: self._plan(sweep)
            for number, sweep in enumerate(self._sweeps)
            if not starts_from(sweep, self._sweeps[:number])
        }
        with self._cluster:
            return [self._run(plans.get(sweep.name) or self._plan(sweep)) for sweep in self._sweeps]

    def _plan(self, sweep: Sweep) -> Plan:
        self._progress.say(f"Reading {sweep.dataset.title}")
        plan = make_plan(sweep, self._workspace)
        if (agenda := make_agenda(plan, self._workspace, self._folds)).trials:
            refuse_unmet(shares(agenda, self._machine), self._machine)
        return plan

    def _run(self, plan: Plan) -> Finished:
        workspace, progress = self._workspace, self._progress
        # Made again, since an earlier sweep may have run some of these trials.
        agenda, record = make_agenda(plan, workspace, self._folds), record_of(plan)
        record.write(workspace.record_path(record.name))
        progress.say(record.description())
        if agenda.trials:
            # Before the tracking thread starts, so that the two never import one library at once.
            from writerid_bench.execution.driver import Driver

            for job in agenda.trials:
                workspace.failure_path(job.trial.key).unlink(missing_ok=True)
        with tracked(record, workspace, progress, live=bool(agenda.trials)):
            if agenda.trials:
                scratch = self._ray
                Driver(agenda, shares(agenda, self._machine), workspace, progress).run(scratch)

        board = Scoreboard(record, workspace)
        failed = [(t, board.failures[t.key]) for t in agenda.requested if t.key in board.failures]
        cached = len(agenda.requested) - len(agenda.trials)
        return Finished(board, len(agenda.trials) - len(failed), cached, failed)

    @cached_property
    def _ray(self) -> Path:
        """Starts it on first use, and gives its scratch folder."""
        from writerid_bench.execution.cluster import embedded_ray

        return self._cluster.enter_context(embedded_ray(self._machine))


def starts_from(sweep: Sweep, earlier: Sequence[Sweep]) -> bool:
    """Whether it needs a model of theirs, and so can be planned only once they have run."""
    entries = {f"{other.name}/{entry.name}" for other in earlier for entry in other.methods}
    methods = (method for entry in sweep.methods for method in entry.configurations(sweep.search))
    return any((source := method.source()) and source.name in entries for method in methods)
