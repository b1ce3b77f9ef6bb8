"""Creating and opening an MLflow store in a SQLite file, such as a workspace's own."""

import json
import sqlite3
import uuid
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write
from writerid_bench.tracking import tags
from writerid_bench.tracking.address import Address
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

ARTIFACTS = "mlflow-artifacts"
EXPERIMENT_IDS = f"{ARTIFACTS}/experiments.json"


def database_of(workspace: Workspace) -> Path:
    """Return the file of the workspace's own MLflow store."""
    return workspace.root / "mlflow.db"


def artifacts_of(database: Path) -> Path:
    """Return the folder that holds a SQLite store's artifacts."""
    return database.with_name(ARTIFACTS)


def open_store(file: Path) -> "MlflowClient":
    """Return a client for the store in `file`, which is created if need be. Hold its lock."""
    from mlflow import MlflowClient

    if not file.exists() or not file.stat().st_size:
        _create(file)
    try:
        with closing(sqlite3.connect(file, timeout=60)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        advice = "Delete it and run the sweeps again, which rebuilds it from the results."
        raise InputError(f"Cannot read {file} ({error}). {advice}") from error
    return MlflowClient(Address.of_file(file).uri)


def follow_move(mlflow: "MlflowClient", file: Path) -> None:
    """Point a store that has been moved or copied to `file` at the artifacts beside it."""
    from mlflow.entities import ViewType

    experiments, new = mlflow.search_experiments(ViewType.ALL), artifacts_of(file).as_uri()
    roots = {each.artifact_location.rpartition("/")[0] for each in experiments}
    # One transaction, so that an interruption changes nothing.
    with closing(sqlite3.connect(file, timeout=60)) as connection, connection:
        for old in roots - {new}:
            if old.endswith(f"/{ARTIFACTS}"):
                _replace_paths(connection, old, new)


def record_experiment_ids(mlflow: "MlflowClient", workspace: Workspace) -> None:
    """Write the ids of the experiments in the workspace's own store to a file beside it."""
    ids = {each.name: each.experiment_id for each in mlflow.search_experiments()}
    # A read-only workspace can still be served.
    with suppress(OSError), atomic_write(workspace.root / EXPERIMENT_IDS) as scratch:
        scratch.write_text(json.dumps(ids))


def embedded_experiments(workspace: Workspace, records: Iterable[SweepRecord]) -> dict[str, str]:
    """Return each sweep's experiment id in the workspace's own store, without importing MLflow."""
    if not database_of(workspace).exists():
        return {}
    try:
        ids = json.loads((workspace.root / EXPERIMENT_IDS).read_bytes())
    except (OSError, ValueError):
        # Version 0.1.0 wrote no such file, but named each experiment's folder by its id.
        ids = {}
        for file in workspace.root.glob(f"{ARTIFACTS}/*/*/artifacts/{tags.RECORD_FILE}"):
            if (folder := file.parents[2].name).isdecimal():
                with suppress(InputError, OSError):
                    ids[SweepRecord.read(file).benchmark.name] = folder
    return {r.name: ids[r.benchmark.name] for r in records if r.benchmark.name in ids}


def _create(file: Path) -> None:
    """In memory: on disk each migration waits for the disk, and a kill between two ruins it."""
    from mlflow import MlflowClient

    memory = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(memory, uri=True)) as connection:
        default = MlflowClient(f"sqlite:///{quote(memory)}?uri=true").get_experiment("0")
        # MLflow puts its default experiment's artifacts in the working directory.
        with connection:
            old = default.artifact_location.rpartition("/")[0]
            _replace_paths(connection, old, artifacts_of(file).as_uri())
        with atomic_write(file) as scratch:
            scratch.write_bytes(connection.serialize())


def _replace_paths(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Rewrite every stored value that is a path in the folder `old` to one in `new`.

    This is the only write that bypasses MLflow's client, which has no call to change a path. It
    names no table or column of MLflow's, so it does not depend on MLflow's version.
    """
    columns = connection.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table'"
    )
    for table, column in columns.fetchall():
        connection.execute(
            f"UPDATE `{table}` SET `{column}` = :new || substr(`{column}`, length(:old) + 1) "
            f"WHERE instr(`{column}`, :old) = 1",
            {"old": f"{old}/", "new": f"{new}/"},
        )
