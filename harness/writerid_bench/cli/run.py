"""The `run` command, with its dry run and the summary that it prints after each sweep."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Annotated

import typer

from writerid_bench.cli.options import Overrides, TrackingUri, WorkspaceOption
from writerid_bench.cli.output import print_line, print_message, print_table
from writerid_bench.cli.progress_display import ProgressLines, progress_display
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.reports.formatting import bits, fine_percent

if TYPE_CHECKING:
    from writerid_bench.evaluation.selection import FoldResults, Scoreboard
    from writerid_bench.planning.pending_work import PendingWork
    from writerid_bench.planning.plan import Plan
    from writerid_bench.runner import Finished, Runner
    from writerid_bench.workspace.records import EntryRecord
    from writerid_bench.workspace.workspace import Workspace

FAILURES_SHOWN = 5


def run(
    sweeps: Annotated[
        list[str],
        typer.Argument(
            metavar="SWEEP...",
            help="Sweep files, folders of sweep files, or names of ready sweeps such as demo.",
        ),
    ],
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Show how many trials would run and their resources, without running them.",
        ),
    ] = False,
    folds: Annotated[
        str | None,
        typer.Option(metavar="0,1", help="Run only these folds, which are numbered from 0."),
    ] = None,
    overrides: Overrides = None,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="RAY",
            help="Run on the Ray cluster at HOST:PORT, or `auto`. Default: this machine.",
        ),
    ] = None,
    tracking_uri: TrackingUri = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Train and test the methods in one or more sweep files.

    Finished trials are kept, so running a sweep again resumes it or computes only what is new.
    """
    from writerid_bench.config.loading import requests_for
    from writerid_bench.runner import Runner
    from writerid_bench.tracking.address import Address
    from writerid_bench.workspace.workspace import Workspace

    chosen = None if folds is None else _parse_folds(folds)
    requests = requests_for(sweeps, overrides or [])
    runner = Runner(requests, Workspace(workspace), ProgressLines(), chosen, address, tracking_uri)
    if dry_run:
        _print_dry_run(runner)
        raise typer.Exit(2 if runner.skipped else 0)

    try:
        with progress_display() as runner.progress:
            finished = runner.run(_print_summary)
    except KeyboardInterrupt:
        print_message("Interrupted. Finished trials are kept; the same command resumes.")
        raise

    if curves := [each.board for each in finished if each.board.record.curve]:
        _print_curves(curves)
    if runner.skipped:
        files = "".join(dict.fromkeys(f"\n  {request.file}" for request in runner.skipped))
        print_message(f"\nSkipped for the mistakes above:{files}")
    failed = bool(runner.skipped) or any(each.run_status.failed for each in finished)
    steps = {}
    if failed or folds is not None:
        options = [word for each in overrides or [] for word in ("--set", each)]
        options += ["--address", address] if address else []
        # The variable may hold a password, which the option as shown would lack.
        if tracking_uri and tracking_uri != os.environ.get("MLFLOW_TRACKING_URI"):
            options += ["--tracking-uri", Address.parse(tracking_uri).public]
        steps["run what is left"] = ["run", *sweeps, *options]
    if not tracking_uri:
        steps["compare runs in MLflow"] = ["ui"]
    steps |= {"rank the entries": ["leaderboard"], "list every result": ["results"]}
    _print_next_steps(steps, workspace)
    raise typer.Exit(int(failed))


def _parse_folds(fold_list: str) -> set[int]:
    if not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*)*", fold_list):
        raise InputError(f"--folds {fold_list}: give fold numbers with commas, such as 0,1.")
    return set(map(int, fold_list.split(",")))


def _print_next_steps(steps: Mapping[str, list[str]], workspace: Path) -> None:
    """Suggest commands that can be pasted. `steps` maps each one's purpose to its arguments."""
    # Outside an activated environment, the user must type the program's whole path.
    program = "writerid-bench" if which("writerid-bench") else sys.argv[0]
    where = [] if workspace == DEFAULT_WORKSPACE else ["--workspace", str(workspace)]
    lines = [f"  {shlex.join([program, *words, *where])}  # {why}" for why, words in steps.items()]
    print("\nNext:", *lines, sep="\n", file=sys.stderr)


def _print_dry_run(runner: "Runner") -> None:
    """Print what each sweep would compute, and with which resources."""
    from writerid_bench.planning.plan import make_plan
    from writerid_bench.runner import starts_from

    named, planned = runner.named(), set[str]()
    with runner.resources:
        for number, (request, sweep) in enumerate(named):
            with runner.skipping(request):
                try:
                    plan = make_plan(
                        sweep, runner.workspace, runner.folds, dry=True, loaded=runner.datasets
                    )
                except InputError as error:
                    if not starts_from(sweep, [each for _, each in named[:number]]):
                        raise
                    print_line(f"\n{sweep.name} cannot be planned yet. {error}")
                else:
                    _print_plan(plan, runner, planned)


def _print_plan(plan: "Plan", runner: "Runner", planned: set[str]) -> None:
    from writerid_bench.execution.resources import (
        describe_machines,
        resources_by_entry,
    )
    from writerid_bench.planning.pending_work import pending_work_of
    from writerid_bench.planning.plan import record_of

    pending_work, record = pending_work_of(plan, runner.workspace), record_of(plan)
    machines = runner.machines()
    wanted = resources_by_entry(plan, machines)
    pending = {job.trial.key for job in pending_work.counted}

    print_line(f"{record.description()}\n")
    rows = []
    for entry in record.entries:
        trials = {trial.key for trial in entry.trials() if trial.fold in plan.folds}
        counts = len(entry.configurations), len(trials), len(trials - pending)
        rows.append([entry.name, entry.method, *counts, wanted[entry.name]])
    print_table(["entry", "method", "configurations", "trials", "cached", "each takes"], rows)
    _print_pending_work(pending_work, runner.workspace, planned)
    print(f"resources: {runner.address or 'embedded Ray'} on {describe_machines(machines)}")
    try:
        runner.require_resources(plan)
    except InputError as error:
        print(f"It would be refused here. {error}")


def _print_pending_work(
    pending_work: "PendingWork", workspace: "Workspace", planned: set[str]
) -> None:
    """Print the pending trials and stages. `planned` gathers the stages of the sweeps so far."""
    plan, jobs = pending_work.plan, pending_work.counted
    trials = pending_work.cached + len(jobs)
    print(
        f"\n{trials} trials, {trials * len(plan.sweep.test_warps)} results: "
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
        new = {key for key in keys if key not in workspace.stages}
        shared = f", {len(new & planned)} shared with those above" if new & planned else ""
        print(f"{title} stages: {len(new - planned)} to compute, {len(keys - new)} cached{shared}")
        planned |= new
    missing = {
        file.repository
        for configuration in (job.trial.configuration for job in jobs)
        for name, file in configuration.method.pretrained_files().items()
        if name not in configuration.files and not isinstance(file, Path)
    }
    if missing:
        print(f"weights to fetch: {', '.join(sorted(missing))}")


def _print_summary(finished: "Finished") -> None:
    """Print a finished sweep's scores, with a row for each entry and warp or condition."""
    from writerid_bench.evaluation.metrics import CLLR_NOTE, FURTHER_SCORES
    from writerid_bench.evaluation.open_set import OPEN_SET_SCORES

    board, record = finished.board, finished.board.record
    print_line(f"\n{record.name} on {record.benchmark.name}")
    print(
        f"Test {'retrieval' if record.benchmark.retrieval else 'accuracy'} (%) of each fold's "
        f"validation winner; chance is {fine_percent(record.benchmark.chance)}.\n"
    )
    rows = [row for entry in record.entries for row in _summary_rows(board, entry)]
    control = {"entry": f"{record.control.name} (control)", "recommended": ""}
    rows.append(_summary_rows(board, record.control)[0] | control)
    columns = ["entry", "test warp", "condition", "top-1", "top-5", *FURTHER_SCORES.values()]
    columns += ["validation", "folds", "recommended"]
    _print_filled([each for each in columns if each not in OPEN_SET_SCORES.values()], rows)
    print("\nThe control sees only grey levels: its score comes from pen and paper, not the hand.")
    if record.benchmark.retrieval:
        print(CLLR_NOTE)
    if record.benchmark.strangers:
        _print_open_set(board, rows)
    sys.stdout.flush()
    _print_trial_counts(finished)


def _print_curves(boards: list["Scoreboard"]) -> None:
    """Print each learning curve, with a row for each number of shots."""
    from writerid_bench.evaluation.learning_curves import learning_curve

    for name in dict.fromkeys(board.record.curve for board in boards if board.record.curve):
        curve = learning_curve([board for board in boards if board.record.curve == name])
        headings = {
            (it.entry, it.control): it.entry + " (control)" * it.control for it in curve.points
        }
        rows: dict[int, dict[str, str]] = {}
        for it in curve.points:
            rows.setdefault(it.shots, {})[headings[it.entry, it.control]] = fine_percent(
                it.top1.mean
            )
        if rows:
            warped = f", under the test warp {curve.test_warp}" * bool(curve.test_warp.alpha)
            print_line(f"\nLearning curve of {name}: test top-1 (%){warped}\n")
            print_table(
                ["shots", *headings.values()],
                ([n, *(rows[n].get(each, "") for each in headings.values())] for n in sorted(rows)),
            )


def _print_filled(columns: list[str], rows: list[dict[str, str]]) -> None:
    """Print a table of those columns that have a value in any row."""
    headers = [header for header in columns if any(row.get(header) for row in rows)]
    print_table(headers, [[row.get(header, "") for header in headers] for row in rows])


def _print_open_set(board: "Scoreboard", rows: list[dict[str, str]]) -> None:
    from writerid_bench.evaluation.open_set import (
        OPEN_SET_NOTE,
        OPEN_SET_SCORES,
        missing_thresholds,
    )

    print(f"\nWith {board.record.benchmark.strangers:,} test samples by strangers (%):\n")
    _print_filled(["entry", "test warp", "condition", *OPEN_SET_SCORES.values()], rows)
    print("", OPEN_SET_NOTE, *missing_thresholds(list(board.results.values())), sep="\n")


def _print_trial_counts(finished: "Finished") -> None:
    run_status = finished.run_status
    counts = f"{len(run_status.computed)} run, {finished.cached} cached"
    counts += f", {len(run_status.pruned)} pruned" if run_status.pruned else ""
    counts += f", {len(run_status.failed)} failed" if run_status.failed else ""
    lines = [f"\nTrials: {counts}."]
    for trial, failure in list(run_status.failed.values())[:FAILURES_SHOWN]:
        lines.append(f"  {trial}: {failure.reason}")
    if run_status.failed:
        folder = finished.board.workspace.failure_path("").parent
        lines.append(f"Tracebacks are in MLflow and in {folder}.")
    print_message("\n".join(lines))


def _summary_rows(board: "Scoreboard", entry: "EntryRecord") -> list[dict[str, str]]:
    """Return an entry's row under each warp and condition, and for the standard set's mean."""
    from writerid_bench.evaluation.selection import standard_results
    from writerid_bench.imaging.conditions import warp_and_condition
    from writerid_bench.imaging.warp import NO_WARP

    by_warp, recommended = board.under_each_warp(entry), board.recommended(entry)
    tested = {warp_and_condition(warp): results for warp, results in by_warp.items()}
    if (standard := standard_results(by_warp)) and standard.folds:
        tested[NO_WARP, "standard mean"] = standard
    rows = [
        _summary_scores(results)
        | {"entry": entry.name, "test warp": str(warp), "condition": condition or ""}
        | {"folds": f"{len(results.folds)}/{board.record.benchmark.folds}"}
        for (warp, condition), results in tested.items()
    ]
    note = recommended.label if recommended else ""
    if failures := next(iter(by_warp.values())).failures:
        note = f"{note} ({len(failures)} failed)".lstrip()
    rows[0]["recommended"] = note
    return rows


def _summary_scores(fold_results: "FoldResults") -> dict[str, str]:
    from writerid_bench.evaluation.metrics import (
        FURTHER_SCORES,
        accuracy,
        further_scores,
        reported_validation,
    )

    if not (results := fold_results.results):
        return {}
    test, validation = accuracy(results), reported_validation(results)
    scores = {"top-1": test.top1, "top-5": test.top5, "validation": validation}
    return {name: fine_percent(score) for name, score in scores.items() if score is not None} | {
        FURTHER_SCORES[name]: (bits if name == "cllr" else fine_percent)(score)
        for name, score in further_scores(results).items()
    }
