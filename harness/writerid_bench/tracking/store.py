"""A workspace's embedded MLflow store."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from writerid_bench.errors import InputError
from writerid_bench.results.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

ARTIFACTS = "mlflow-artifacts"


class EmbeddedStore:
    def __init__(self, workspace: Workspace) -> None:
        self.database = workspace.root / "mlflow.db"
        self.uri = f"sqlite:///{quote(self.database.as_posix(), safe='/:')}"
        self.artifacts = (workspace.root / ARTIFACTS).as_uri()
        self.lock = FileLock(workspace.root / "mlflow.lock")
        """Held for all writing: two processes that create one store or experiment crash."""

    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        for library in ("mlflow", "alembic"):
            logging.getLogger(library).setLevel(logging.WARNING)
        with self.lock:
            try:
                _follow_move(self.database, self.artifacts)
            except sqlite3.DatabaseError as error:
                raise InputError(
                    f"Cannot read {self.database} ({error}). Delete it and run the sweeps again, "
                    "which rebuilds it from the results."
                ) from error
            return MlflowClient(self.uri, self.uri)


def _follow_move(database: Path, artifacts: str) -> None:
    """MLflow stores absolute places, and has no call to change them when a workspace moves."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
            return
        places = connection.execute("SELECT artifact_location FROM experiments").fetchall()
        for old in {place.rpartition("/")[0] for (place,) in places} - {artifacts}:
            if old.endswith(f"/{ARTIFACTS}"):
                for table, column in (
                    ("experiments", "artifact_location"),
                    ("runs", "artifact_uri"),
                ):
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, (f"{old}/", f"{artifacts}/"))
