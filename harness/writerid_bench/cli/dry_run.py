"""`run --dry-run`: what sweeps would compute, and with what."""

from writerid_bench.cli.output import print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.execution.resources import described, refuse_unmet, shares
from writerid_bench.results.workspace import Workspace
from writerid_bench.runner import Runner, starts_from
from writerid_bench.sweep.agenda import Agenda, make_agenda
from writerid_bench.sweep.plan import Plan, make_plan
from writerid_bench.sweep.recording import record_of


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
    agenda, record = make_agenda(plan, runner.workspace), record_of(plan)
    machines = runner.machines()
    wanted = shares(plan, machines)
    pending = {job.trial.key for job in agenda.counted}

    print(printable(record.description()), end="\n\n")
    rows = []
    for entry in record.entries:
        trials = {trial.key for trial in entry.trials() if trial.fold in plan.folds}
        counts = len(entry.configurations), len(trials), len(trials - pending)
        rows.append([entry.name, entry.method, *counts, wanted[entry.name]])
    print_table(["entry", "method", "configurations", "trials", "cached", "each takes"], rows)
    _print_work(agenda, runner.workspace)
    print(f"resources: {runner.address or 'embedded Ray'} on {described(machines)}")
    try:
        refuse_unmet(wanted, machines)
    except InputError as error:
        print(f"It would be refused here. {error}")


def _print_work(agenda: Agenda, workspace: Workspace) -> None:
    plan, jobs = agenda.plan, agenda.counted
    trials = agenda.cached + len(jobs)
    print(
        f"\n{trials} trials, {trials * len(plan.sweep.test_warp)} results: "
        f"{agenda.cached} trials cached, {len(jobs)} to run"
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
