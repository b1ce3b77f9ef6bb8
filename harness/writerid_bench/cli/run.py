"""`run`."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from shutil import which

from writerid_bench.cli.display import Lines, displayed
from writerid_bench.cli.dry_run import print_dry_run
from writerid_bench.cli.output import printable
from writerid_bench.cli.summary import print_summary
from writerid_bench.config.loading import requests_for
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.runner import Runner
from writerid_bench.tracking.address import Address
from writerid_bench.workspace.workspace import Workspace


def run_command(
    names: Sequence[str],
    overrides: Sequence[str],
    fold_list: str | None,
    dry: bool,
    address: str | None,
    tracking_uri: str | None,
    root: Path,
) -> int:
    folds = None if fold_list is None else _folds(fold_list)
    requests = requests_for(names, overrides)
    runner = Runner(requests, Workspace(root), Lines(), folds, address, tracking_uri)
    if dry:
        print_dry_run(runner)
        return 2 if runner.skipped else 0

    def command(*words: str) -> str:
        where = [] if root == DEFAULT_WORKSPACE else ["--workspace", str(root)]
        return shlex.join([_program(), *words, *where])

    try:
        with displayed() as runner.progress:
            finished = runner.run(print_summary)
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are kept; the same command resumes.", file=sys.stderr)
        raise

    if runner.skipped:
        files = "".join(f"\n  {request.file}" for request in runner.skipped)
        print(printable(f"\nSkipped for the mistakes above:{files}"), file=sys.stderr)
    failed = bool(runner.skipped) or any(each.run_status.failed for each in finished)
    steps = {} if tracking_uri else {command("ui"): "compare runs in MLflow"}
    steps |= {command("leaderboard"): "rank the entries", command("results"): "list every result"}
    if failed or folds is not None:
        options = [word for each in overrides for word in ("--set", each)]
        options += ["--address", address] if address else []
        # The variable may hold a password, which the option as shown would lack.
        if tracking_uri and tracking_uri != os.environ.get("MLFLOW_TRACKING_URI"):
            options += ["--tracking-uri", Address.parse(tracking_uri).public]
        steps = {command("run", *names, *options): "run what is left"} | steps
    lines = [f"  {step}  # {why}" for step, why in steps.items()]
    print("\nNext:", *lines, sep="\n", file=sys.stderr)
    return int(failed)


def _folds(fold_list: str) -> set[int]:
    if not re.fullmatch(r"\s*\d+\s*(,\s*\d+\s*)*", fold_list):
        raise InputError(f"--folds {fold_list}: give fold numbers with commas, such as 0,1.")
    return set(map(int, fold_list.split(",")))


def _program() -> str:
    """As the user can type it, which outside an activated environment is with its folder."""
    return "writerid-bench" if which("writerid-bench") else sys.argv[0]
