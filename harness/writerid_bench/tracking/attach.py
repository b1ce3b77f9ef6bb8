"""Adding files to an entry's run."""

import os
from collections.abc import Mapping

from writerid_bench.errors import InputError
from writerid_bench.tracking.connecting import connected
from writerid_bench.tracking.tags import IDENTITY, entry_identity
from writerid_bench.workspace.records import EntryRecord, SweepRecord
from writerid_bench.workspace.workspace import Workspace


def attach_files(
    files: Mapping[str, bytes],
    name: str,
    record: SweepRecord,
    entry: EntryRecord,
    workspace: Workspace,
    uri: str | None = None,
) -> None:
    """Store the files under `name` on the entry's run for the sweep's first test warp.

    That is in the workspace's own store without a `uri`. Any trouble is an InputError.
    """
    if not uri and not os.access(workspace.root, os.W_OK):
        raise InputError(f"The workspace {workspace.root} is read-only.")
    with connected(uri, workspace) as store:
        found = store.runs(IDENTITY, entry_identity(record.name, entry, record.test_warps[0]))
        experiment = found and store.experiment(record.benchmark.name)
        runs = [run for run in found if run.experiment == experiment and not run.deleted]
        if not runs:
            raise InputError(
                f"{store.name} has no run for {record.name}/{entry.name}. Run the sweep again, "
                "or restore the run if it was deleted."
            )
        store.upload(runs[0], {f"{name}/{file}": content for file, content in files.items()})
