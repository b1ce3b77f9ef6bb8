"""Rebuilding sweeps' records and results from a shared MLflow alone."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write
from writerid_bench.keys import key_of_bytes
from writerid_bench.tracking import tags
from writerid_bench.tracking.attempts import attempt_of, sweep_runs
from writerid_bench.tracking.client import Client, StoredRun, connected
from writerid_bench.workspace.records import SweepRecord, TrialRecord
from writerid_bench.workspace.results import DAMAGE, Result
from writerid_bench.workspace.workspace import Workspace

KEY = re.compile("[0-9a-f]{24}")


def download_workspace(uri: str, into: Workspace) -> dict[str, str]:
    """Download the records and missing results of the sweeps in use at `uri` to a workspace.

    Returns their experiment ids by sweep name. Other sweeps' records in `into` stay as they are.
    """
    with connected(uri, into) as client:
        latest = sweep_runs(client)
        into.create()
        for name, parent in latest.items():
            try:
                _download_sweep(client, parent, into)
            except (ValueError, KeyError, TypeError):
                raise InputError(
                    f"The record of the sweep {name!r} on {client.address.public} is damaged. "
                    f"Run the sweep again, or else delete its run there, {parent.id}."
                ) from None
        return {name: parent.experiment for name, parent in latest.items()}


def _download_sweep(client: Client, parent: StoredRun, into: Workspace) -> None:
    name = parent.tags[tags.SWEEP]
    path = into.record_path(name)
    content = path.read_bytes() if path.is_file() else b""
    if key_of_bytes(content) != parent.tags[tags.RECORD]:
        content = client.read(parent, tags.RECORD_FILE)
    record = SweepRecord.parse(content, Path(tags.RECORD_FILE))
    trials = [*record.trials(), *record.control.trials()]
    # These become file names.
    keys = (key for trial in trials for key in (trial.key, *trial.results))
    if record.name != name or not all(map(KEY.fullmatch, keys)):
        raise ValueError
    if lacking := {each for t in trials for each in t.results if not into.result(each)}:
        _download_results(client, parent, record, lacking, into)
    _download_failures(client, parent, trials, into)
    record.write(path)
    if attempt := attempt_of(client, parent):
        attempt.write(into.attempt_path(name))
    else:
        into.attempt_path(name).unlink(missing_ok=True)


def _download_results(
    client: Client, parent: StoredRun, record: SweepRecord, lacking: set[str], into: Workspace
) -> None:
    """A result is an artifact of its configuration's run, or else of the sweep's."""
    carried = defaultdict[str, set[str]](set)
    for configuration in (each for entry in record.entries for each in entry.configurations):
        for number, warp in enumerate(record.test_warps):
            identity = tags.configuration_identity(record.name, configuration, warp)
            carried[identity] |= {trial.results[number] for trial in configuration.trials}
    carried[parent.tags[tags.IDENTITY]] = lacking
    runs = client.search(tags.IDENTITY, tags.sweep_identity(record.name))
    # A run that was deleted since the sweep last ran may hold the only copy.
    for run in sorted(runs, key=lambda run: run.deleted):
        if wanted := carried[run.tags[tags.IDENTITY]] & lacking:
            ids = {into.result_path(result).name: result for result in wanted}
            for name, content in client.read_folder(run, tags.RESULTS_FOLDER, ids).items():
                if _save_result(content, ids[name], into):
                    lacking.remove(ids[name])


def _save_result(content: bytes, result: str, into: Workspace) -> bool:
    """A damaged file counts as missing, as it does in any workspace."""
    with suppress(*DAMAGE), atomic_write(into.result_path(result)) as scratch:
        scratch.write_bytes(content)
        if Result.read(scratch).info.id != result:
            raise ValueError
    return into.result(result) is not None


def _download_failures(
    client: Client, parent: StoredRun, trials: list[TrialRecord], into: Workspace
) -> None:
    failures = {}
    if tags.ERROR in parent.tags:
        content = client.read(parent, tags.FAILURES_FILE)
        failures = tags.Failures.parse(content, Path(tags.FAILURES_FILE)).trials
    for trial in trials:
        if trial.key in failures:
            failures[trial.key].write(into.failure_path(trial.key))
        else:
            into.failure_path(trial.key).unlink(missing_ok=True)
