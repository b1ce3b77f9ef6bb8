"""`run --dry-run`: what a sweep would compute, and with what."""

from collections.abc import Collection

from writerid_bench.cli.output import print_table, printable
from writerid_bench.errors import InputError
from writerid_bench.execution.resources import refuse_unmet, shares
from writerid_bench.results.workspace import Workspace
from writerid_bench.runner import machine_for
from writerid_bench.sweep.agenda import make_agenda
from writerid_bench.sweep.model import Sweep
from writerid_bench.sweep.plan import make_plan
from writerid_bench.sweep.recording import record_of


def print_dry_run(sweep: Sweep, workspace: Workspace, folds: Collection[int] | None) -> None:
    plan = make_plan(sweep, workspace, dry=True)
    agenda, record = make_agenda(plan, workspace, folds), record_of(plan)
    machine = machine_for([sweep])
    wanted = shares(agenda, machine)
    requested = {trial.key for trial in agenda.requested}
    pending = {job.trial.key for job in agenda.trials}

    print(printable(record.description()), end="\n\n")
    rows = []
    for entry in record.entries:
        trials = {trial.key for trial in entry.trials()} & requested
        counts = len(entry.configurations), len(trials), len(trials - pending)
        rows.append([entry.name, entry.method, *counts, wanted[entry.method]])
    print_table(["entry", "method", "configurations", "trials", "cached", "each takes"], rows)

    results = len(requested) * len(sweep.test_warp)
    print(
        f"\n{len(requested)} trials, {results} results: "
        f"{len(requested - pending)} trials cached, {len(pending)} to run"
    )
    if fitted := sum(key in workspace.fits for key in pending):
        print(f"{fitted} of those are fitted already, and only need scoring")
    for title, keys in (("image", agenda.image_stages), ("fold", agenda.fold_stages)):
        cached = sum(key in workspace.stages for key in keys)
        print(f"{title} stages: {len(keys) - cached} to compute, {cached} cached")
    missing = {
        file.repository
        for configuration in (job.trial.configuration for job in agenda.trials)
        for name, file in configuration.method.pretrained_files().items()
        if name not in configuration.files
    }
    if missing:
        print(f"weights to fetch: {', '.join(sorted(missing))}")
    print(f"resources: embedded Ray on {machine.cpus} CPUs and {machine.gpus} GPUs")
    try:
        refuse_unmet(wanted, machine)
    except InputError as error:
        print(f"It would be refused here. {error}")
