"""Creating and opening an MLflow store in a SQLite file, such as a workspace's own."""

import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from writerid_bench.errors import InputError
from writerid_bench.files import written_by_rename
from writerid_bench.tracking import tags
from writerid_bench.tracking.address import Address
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

ARTIFACTS = "mlflow-artifacts"


def database_of(workspace: Workspace) -> Path:
    """Return the file of the workspace's own MLflow store."""
    return workspace.root / "mlflow.db"


def artifacts_of(database: Path) -> Path:
    """Return the folder that holds a SQLite store's artifacts."""
    return database.with_name(ARTIFACTS)


def open_store(file: Path, *, follow_move: bool) -> "MlflowClient":
    """Return a client for the store in `file`, which is created if need be. Hold its lock.

    With `follow_move`, a store that has been moved or copied is pointed at the artifacts beside it.
    """
    from mlflow import MlflowClient

    if not file.exists() or not file.stat().st_size:
        _create(file)
    try:
        with closing(sqlite3.connect(file, timeout=60)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:
        advice = "Delete it and run the sweeps again, which rebuilds it from the results."
        raise InputError(f"Cannot read {file} ({error}). {advice}") from error
    mlflow = MlflowClient(Address.of_file(file).uri)
    for experiment in mlflow.search_experiments() if follow_move else ():
        root = experiment.artifact_location.rpartition("/")[0]
        moved = root.endswith(f"/{ARTIFACTS}") and root != artifacts_of(file).as_uri()
        # MLflow's default experiment cannot be deleted, and no sweep uses it.
        if moved and experiment.experiment_id != "0":
            _recreate_experiment(mlflow, experiment, artifacts_of(file))
    return mlflow


def _create(file: Path) -> None:
    """In memory: on disk each migration waits for the disk, and a kill between two ruins it."""
    from mlflow import MlflowClient

    memory = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(memory, uri=True)) as connection:
        MlflowClient(f"sqlite:///{quote(memory)}?uri=true")
        with written_by_rename(file) as scratch:
            scratch.write_bytes(connection.serialize())


def _recreate_experiment(mlflow: "MlflowClient", old: "Experiment", artifacts: Path) -> None:
    """Copy an experiment to one whose artifacts lie in `artifacts`, and delete the old one.

    MLflow stores absolute locations and has no call to change them. Every step can be repeated,
    so the next command completes a copy that was cut short.
    """
    name = old.tags.get(tags.FORMER_NAME, old.name)
    mlflow.set_experiment_tag(old.experiment_id, tags.FORMER_NAME, name)
    mlflow.rename_experiment(old.experiment_id, f"{name} (before move {old.experiment_id})")
    folder = artifacts / old.artifact_location.rpartition("/")[2]
    if started := mlflow.get_experiment_by_name(name):
        new = started.experiment_id
    else:
        kept = {key: value for key, value in old.tags.items() if key != tags.FORMER_NAME}
        new = mlflow.create_experiment(name, folder.as_uri(), kept)
    copies = {run.data.tags.get(tags.FORMER_ID): run for run in _all_runs(mlflow, new)}
    runs = [
        run for run in _all_runs(mlflow, old.experiment_id) if tags.REPLACED not in run.data.tags
    ]
    # Parents first, since their children name them.
    for run in sorted(runs, key=lambda run: tags.PARENT in run.data.tags):
        run_id, run_tags = run.info.run_id, run.data.tags | {tags.FORMER_ID: run.info.run_id}
        if tags.PARENT in run_tags and (parent := copies.get(run_tags[tags.PARENT])):
            run_tags[tags.PARENT] = parent.info.run_id
        if run_id not in copies:
            copies[run_id] = mlflow.create_run(new, run.info.start_time, run_tags)
        with suppress(FileNotFoundError):
            (folder / run_id).rename(folder / copies[run_id].info.run_id)
        if copies[run_id].info.lifecycle_stage == "active":
            _copy_run(mlflow, run, copies[run_id].info.run_id)
    mlflow.delete_experiment(old.experiment_id)


def _copy_run(mlflow: "MlflowClient", run: "Run", into: str) -> None:
    from mlflow.entities import Metric, Param

    info, metrics = run.info, []
    for last in map(Metric.from_proto, run.data.to_proto().metrics):
        metrics += mlflow.get_metric_history(info.run_id, last.key) if last.step else [last]
    params = [Param(*item) for item in run.data.params.items()]
    mlflow.log_batch(into, metrics, params, synchronous=True)
    if info.status != "RUNNING":
        mlflow.set_terminated(into, info.status, info.end_time)
    if info.lifecycle_stage != "active":
        mlflow.delete_run(into)


def _all_runs(mlflow: "MlflowClient", experiment: str) -> list["Run"]:
    from mlflow.entities import ViewType

    runs = list(page := mlflow.search_runs([experiment], "", ViewType.ALL))
    while page.token:
        runs += (page := mlflow.search_runs([experiment], "", ViewType.ALL, page_token=page.token))
    return runs
