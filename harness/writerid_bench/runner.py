"""Running sweeps: sweep file -> plan -> trials -> result files -> MLflow."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.execution.resources import Machine, refuse_unmet, shares
from writerid_bench.methods.registry import METHODS
from writerid_bench.progress import Progress
from writerid_bench.results.record import Failure, SweepRecord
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


def run_sweeps(
    sweeps: Sequence[Sweep],
    workspace: Workspace,
    progress: Progress,
    folds: Collection[int] | None = None,
) -> Iterator[Finished]:
    """The sweeps are checked before any starts, and Ray starts only if there is work."""
    ((name, count),) = Counter(sweep.name for sweep in sweeps).most_common(1)
    if count > 1:
        raise InputError(f"Two sweeps are named '{name}'. Give each its own name.")
    machine = machine_for(sweeps)
    plan_of = partial(
        _checked_plan, workspace=workspace, machine=machine, progress=progress, folds=folds
    )
    plans = [
        None if _starts_from(s, sweeps[:number]) else plan_of(s) for number, s in enumerate(sweeps)
    ]

    with ExitStack() as cluster:
        scratch = None
        for sweep, planned in zip(sweeps, plans, strict=True):
            plan = planned or plan_of(sweep)
            # Made again, since an earlier sweep may have run some of these trials.
            agenda, record = make_agenda(plan, workspace, folds), record_of(plan)
            record.write(workspace.record_path(record.name))
            progress.say(describe(record))
            for job in agenda.trials:
                workspace.failure_path(job.trial.key).unlink(missing_ok=True)
            with tracked(record, workspace, progress, live=bool(agenda.trials)):
                if agenda.trials:
                    from writerid_bench.execution.cluster import embedded_ray
                    from writerid_bench.execution.driver import Driver

                    scratch = scratch or cluster.enter_context(embedded_ray(machine))
                    Driver(agenda, shares(agenda, machine), workspace, progress).run(scratch)

            board = Scoreboard(record, workspace)
            failed = [
                (t, board.failures[t.key]) for t in agenda.requested if t.key in board.failures
            ]
            cached = len(agenda.requested) - len(agenda.trials)
            yield Finished(board, len(agenda.trials) - len(failed), cached, failed)


def describe(record: SweepRecord) -> str:
    """A sweep's benchmark, with whatever was left out of it."""
    benchmark = record.benchmark
    lines = [
        f"{record.name} on {benchmark.name}: "
        f"{benchmark.samples:,} samples by {benchmark.writers:,} writers"
    ]
    skipped = [f"{each.path} ({each.reason})" for each in benchmark.skipped]
    left_out = [f"{writer} ({reason})" for writer, reason in benchmark.left_out.items()]
    for title, items in (("Images", skipped), ("Writers", left_out)):
        if items:
            more = "; and more, listed in the sweep's record" if len(items) > 3 else ""
            lines.append(f"{title} left out: {len(items):,}: {'; '.join(items[:3])}{more}")
    return "\n".join(lines)


def _starts_from(sweep: Sweep, earlier: Sequence[Sweep]) -> bool:
    """Whether it needs a model of theirs, and so can be planned only once they have run."""
    entries = {f"{other.name}/{entry.name}" for other in earlier for entry in other.methods}
    methods = (method for entry in sweep.methods for method in entry.configurations(sweep.search))
    return any((source := method.source()) and source.name in entries for method in methods)


def _checked_plan(
    sweep: Sweep,
    workspace: Workspace,
    machine: Machine,
    progress: Progress,
    folds: Collection[int] | None,
) -> Plan:
    progress.say(f"Reading {sweep.dataset.title}")
    plan = make_plan(sweep, workspace)
    if (agenda := make_agenda(plan, workspace, folds)).trials:
        refuse_unmet(shares(agenda, machine), machine)
    return plan
