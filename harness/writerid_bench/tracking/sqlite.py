"""An MLflow store in a SQLite file, such as a workspace's own."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from mlflow.store.db.utils import _initialize_tables
from sqlalchemy import StaticPool, create_engine

from writerid_bench.errors import InputError
from writerid_bench.files import written_by_rename
from writerid_bench.tracking.database import Database
from writerid_bench.tracking.links import embedded_database
from writerid_bench.tracking.watch import Watch
from writerid_bench.workspace.workspace import Workspace

ARTIFACTS = "mlflow-artifacts"


class SqliteStore(Database):
    """Its artifacts lie beside it, and its name is its URI."""

    def __init__(self, file: Path) -> None:
        uri = f"sqlite:///{quote(file.as_posix(), safe='/:')}"
        lock = FileLock(file.with_suffix(".lock"))
        with lock:
            if not _begun(file):
                _create(file)
            # A local file cannot hang, so nobody need watch it.
            super().__init__(uri, uri, file.with_name(ARTIFACTS).as_uri(), Watch())
        self.lock = lock


def embedded_store(workspace: Workspace) -> SqliteStore:
    file = embedded_database(workspace)
    try:
        if _begun(file):
            _follow_move(file)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"Cannot read {file} ({error}). Delete it and run the sweeps again, "
            "which rebuilds it from the results."
        ) from error
    return SqliteStore(file)


def _begun(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def _create(file: Path) -> None:
    """In memory: on disk each migration waits for a sync, and a kill between two ruins it."""
    with closing(sqlite3.connect(":memory:")) as memory, ExitStack() as stack:
        engine = create_engine("sqlite://", creator=lambda: memory, poolclass=StaticPool)
        stack.callback(engine.dispose)
        _initialize_tables(engine)
        with written_by_rename(file) as scratch:
            scratch.write_bytes(memory.serialize())


def _follow_move(file: Path) -> None:
    """MLflow stores absolute places, and has no call to change them when a workspace moves."""
    artifacts = file.with_name(ARTIFACTS).as_uri()
    with closing(sqlite3.connect(file, timeout=60)) as connection, connection:
        places = connection.execute("SELECT artifact_location FROM experiments").fetchall()
        for old in {place.rpartition("/")[0] for (place,) in places} - {artifacts}:
            if old.endswith(f"/{ARTIFACTS}"):
                for table, column in (
                    ("experiments", "artifact_location"),
                    ("runs", "artifact_uri"),
                ):
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, (f"{old}/", f"{artifacts}/"))
