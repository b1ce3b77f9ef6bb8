"""`run --dry-run`: what sweeps would compute, and with what."""

from writerid_bench.cli.output import print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.execution.resources import describe_machines, refuse_unmet, resources_by_entry
from writerid_bench.planning.pending_work import PendingWork, pending_work_of
from writerid_bench.planning.plan import Plan, make_plan, record_of
from writerid_bench.runner import Runner, starts_from
from writerid_bench.workspace.workspace import Workspace


def print_dry_run(runner: Runner) -> None:
    named = runner.named()
    with runner.resources:
        for number, (request, sweep) in enumerate(named):
            with runner.skipping(request):
                try:
                    plan = make_plan(sweep, runner.workspace, runner.folds, dry=True)
                except InputError as error:
                    if not starts_from(sweep, [each for _, each in named[:number]]):
                        raise
                    print(printable(f"\n{sweep.name} cannot be planned yet. {error}"))
                else:
                    _print_plan(plan, runner)


def _print_plan(plan: Plan, runner: Runner) -> None:
    pending_work, record = pending_work_of(plan, runner.workspace), record_of(plan)
    machines = runner.machines()
    wanted = resources_by_entry(plan, machines)
    pending = {job.trial.key for job in pending_work.counted}

    print(printable(record.description()), end="\n\n")
    rows = []
    for entry in record.entries:
        trials = {trial.key for trial in entry.trials() if trial.fold in plan.folds}
        counts = len(entry.configurations), len(trials), len(trials - pending)
        rows.append([entry.name, entry.method, *counts, wanted[entry.name]])
    print_table(["entry", "method", "configurations", "trials", "cached", "each takes"], rows)
    _print_work(pending_work, runner.workspace)
    print(f"resources: {runner.address or 'embedded Ray'} on {describe_machines(machines)}")
    try:
        refuse_unmet(wanted, machines)
    except InputError as error:
        print(f"It would be refused here. {error}")


def _print_work(pending_work: PendingWork, workspace: Workspace) -> None:
    plan, jobs = pending_work.plan, pending_work.counted
    trials = pending_work.cached + len(jobs)
    print(
        f"\n{trials} trials, {trials * len(plan.sweep.test_warp)} results: "
        f"{pending_work.cached} trials cached, {len(jobs)} to run"
    )
    if draws := sum(
        each[fold].draws_left for each in plan.searches.values() for fold in plan.folds
    ):
        print(f"optuna then makes up to {draws} more draws over the entries and folds")
    if fitted := sum(job.trial.key in workspace.fits for job in jobs):
        print(f"{fitted} of those are fitted already, and only need scoring")
    stages = {
        "image": {key for job in jobs for keys in job.described.values() for key in keys},
        "fold": {key for job in jobs for key in job.shared},
    }
    for title, keys in stages.items():
        cached = sum(key in workspace.stages for key in keys)
        print(f"{title} stages: {len(keys) - cached} to compute, {cached} cached")
    missing = {
        file.repository
        for configuration in (job.trial.configuration for job in jobs)
        for name, file in configuration.method.pretrained_files().items()
        if name not in configuration.files
    }
    if missing:
        print(f"weights to fetch: {', '.join(sorted(missing))}")
