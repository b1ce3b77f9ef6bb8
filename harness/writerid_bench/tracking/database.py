"""An MLflow database, with no server before it.

Runs are read and written as rows of MLflow's tables, many in one transaction. MLflow's own calls
take seven transactions for each run, and can leave one half written.
"""

import os
import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.tracking.dbmodels.models import (
    SqlExperiment,
    SqlLatestMetric,
    SqlMetric,
    SqlParam,
    SqlRun,
    SqlTag,
)
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import append_to_uri_path, is_local_uri
from sqlalchemy import NullPool, bindparam, create_engine, delete, insert, select, update

from writerid_bench.files import written_by_rename
from writerid_bench.tracking.store import USER, Change, Files, Store, StoredRun, content_of, now
from writerid_bench.tracking.watch import Watch

EXPERIMENTS, RUNS, TAGS, PARAMS, METRICS, LATEST = (
    model.__table__
    for model in (SqlExperiment, SqlRun, SqlTag, SqlParam, SqlMetric, SqlLatestMetric)
)

Rows = dict[Any, list[dict[str, Any]]]
"""For each statement."""

ADD_RUN, ADD_TAG, ADD_PARAM, ADD_METRIC, ADD_LATEST = map(
    insert, (RUNS, TAGS, PARAMS, METRICS, LATEST)
)
UPDATE_RUN = update(RUNS).where(RUNS.c.run_uuid == bindparam("run"))
DROP_TAG = delete(TAGS).where(TAGS.c.run_uuid == bindparam("run"), TAGS.c.key == bindparam("tag"))
ORDER = (ADD_RUN, UPDATE_RUN, DROP_TAG, ADD_TAG, ADD_PARAM, ADD_METRIC, ADD_LATEST)


class Database(Store):
    batch = 200

    def __init__(self, uri: str, name: str, artifacts: str, watch: Watch) -> None:
        """`artifacts` is where new experiments keep theirs."""
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        with watch:
            # MLflow would try a dead database for minutes.
            create_engine(uri, poolclass=NullPool).connect().close()
        api = SqlAlchemyStore(uri, artifacts)
        super().__init__(api, name, watch)
        self._engine = api.engine

    def runs(self, tag: str, prefix: str, *, running: bool = False) -> list[StoredRun]:
        marks = TAGS.alias()
        wanted = (
            select(RUNS)
            .select_from(RUNS.join(EXPERIMENTS).join(marks))
            .where(EXPERIMENTS.c.lifecycle_stage == "active")
            .where(marks.c.key == tag, marks.c.value.startswith(prefix))
        )
        if running:
            wanted = wanted.where(RUNS.c.status == "RUNNING")
        ids = wanted.with_only_columns(RUNS.c.run_uuid)
        with self._watch, self._engine.connect() as connection:
            runs = {row.run_uuid: _stored(row) for row in connection.execute(wanted)}
            for table, part in ((TAGS, "tags"), (PARAMS, "params"), (LATEST, "metrics")):
                parts = defaultdict(dict, {key: getattr(run, part) for key, run in runs.items()})
                items = select(table.c.run_uuid, table.c.key, table.c.value)
                for run, key, value in connection.execute(items.where(table.c.run_uuid.in_(ids))):
                    parts[run][key] = value
        return list(runs.values())

    def write(self, experiment: str, changes: Sequence[Change]) -> None:
        with self._watch:
            home = self._api.get_experiment(experiment).artifact_location
        rows: Rows = {statement: [] for statement in ORDER}
        for change in changes:
            run = change.stored or _new_run(experiment, home)
            self.upload(run, change.files)
            _add_rows(rows, run, change)
        with self._watch, self._engine.begin() as connection:
            for statement, values in rows.items():
                if values:
                    connection.execute(statement, values)

    def upload(self, run: StoredRun, files: Files) -> None:
        if is_local_uri(run.artifacts, is_tracking_or_registry_uri=False):
            _save(Path(local_file_uri_to_path(run.artifacts)), files)
            return
        with TemporaryDirectory() as folder, self._watch:
            _save(Path(folder), files)
            get_artifact_repository(run.artifacts).log_artifacts(folder)

    def read(self, run: StoredRun, path: str) -> bytes:
        with TemporaryDirectory() as folder:
            copy = get_artifact_repository(run.artifacts).download_artifacts(path, folder)
            return Path(copy).read_bytes()

    def listed(self, run: StoredRun, folder: str) -> set[str]:
        return {file.path for file in get_artifact_repository(run.artifacts).list_artifacts(folder)}


def _save(folder: Path, files: Files) -> None:
    for path, file in files.items():
        with written_by_rename(folder / PurePosixPath(path)) as scratch:
            scratch.write_bytes(content_of(file))


def _stored(row: Any) -> StoredRun:
    experiment, deleted = str(row.experiment_id), row.lifecycle_stage != "active"
    return StoredRun(
        row.run_uuid, experiment, row.status, deleted, row.start_time, row.artifact_uri
    )


def _new_run(experiment: str, home: str) -> StoredRun:
    run = uuid.uuid4().hex
    artifacts = append_to_uri_path(home, run, SqlAlchemyStore.ARTIFACTS_FOLDER_NAME)
    return StoredRun(run, experiment, "RUNNING", False, now(), artifacts)


def _add_rows(rows: Rows, run: StoredRun, change: Change) -> None:
    own = {"run_uuid": run.id}
    state = {"name": change.name, "status": change.status, "end_time": change.ended}
    if change.stored:
        rows[UPDATE_RUN].append({"run": run.id} | state)
    else:
        place = {"experiment_id": int(run.experiment), "artifact_uri": run.artifacts}
        rows[ADD_RUN].append(own | state | place | {"start_time": run.started, "user_id": USER})
    outdated = run.tags.keys() & {*change.tags, *change.dropped_tags}
    rows[DROP_TAG] += [{"run": run.id, "tag": tag} for tag in outdated]
    for statement, items in ((ADD_TAG, change.tags), (ADD_PARAM, change.params)):
        rows[statement] += [own | {"key": key, "value": value} for key, value in items.items()]
    for name, series in change.metrics.items():
        metric = own | {"key": name, "timestamp": run.started, "is_nan": False}
        points = [metric | {"step": step, "value": series[step]} for step in sorted(series)]
        rows[ADD_METRIC] += points
        rows[ADD_LATEST] += points[-1:]
