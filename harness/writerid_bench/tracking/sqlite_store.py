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
from writerid_bench.files import written_by_rename
from writerid_bench.tracking import tags
from writerid_bench.tracking.address import Address
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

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

    for experiment in mlflow.search_experiments(ViewType.ALL):
        root = experiment.artifact_location.rpartition("/")[0]
        moved = root.endswith(f"/{ARTIFACTS}") and root != artifacts_of(file).as_uri()
        # No sweep uses MLflow's default experiment.
        if moved and experiment.experiment_id != "0" and tags.COPIED not in experiment.tags:
            _recreate_experiment(mlflow, experiment, artifacts_of(file))


def record_experiment_ids(mlflow: "MlflowClient", workspace: Workspace) -> None:
    """Write the ids of the experiments in the workspace's own store to a file beside it."""
    ids = {each.name: each.experiment_id for each in mlflow.search_experiments()}
    # A read-only workspace can still be served.
    with suppress(OSError), written_by_rename(workspace.root / EXPERIMENT_IDS) as scratch:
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
        MlflowClient(f"sqlite:///{quote(memory)}?uri=true")
        with written_by_rename(file) as scratch:
            scratch.write_bytes(connection.serialize())


def _recreate_experiment(mlflow: "MlflowClient", old: "Experiment", artifacts: Path) -> None:
    """Copy an experiment to one whose artifacts lie in `artifacts`. Every step can be repeated.

    MLflow has no call to change where artifacts lie. So nothing of the old experiment may stay in
    the bin, where `mlflow gc` would delete the files of the workspace that this one is a copy of.
    """
    if old.lifecycle_stage != "active":
        mlflow.restore_experiment(old.experiment_id)
        mlflow.set_experiment_tag(old.experiment_id, tags.WAS_DELETED, "true")
        old = mlflow.get_experiment(old.experiment_id)
    name = old.tags.get(tags.FORMER_NAME, old.name)
    mlflow.set_experiment_tag(old.experiment_id, tags.FORMER_NAME, name)
    mlflow.rename_experiment(old.experiment_id, f"{name} (before move {old.experiment_id})")
    folder = artifacts / old.artifact_location.rpartition("/")[2]
    if not (new := mlflow.get_experiment_by_name(name)):
        kept = {k: v for k, v in old.tags.items() if k not in (tags.FORMER_NAME, tags.WAS_DELETED)}
        new = mlflow.get_experiment(mlflow.create_experiment(name, folder.as_uri(), kept))
    if new.lifecycle_stage == "active":
        _copy_runs(mlflow, old.experiment_id, new.experiment_id, folder)
        if tags.WAS_DELETED in old.tags:
            mlflow.delete_experiment(new.experiment_id)
    mlflow.set_experiment_tag(old.experiment_id, tags.COPIED, "true")


def _copy_runs(mlflow: "MlflowClient", old: str, new: str, folder: Path) -> None:
    copies = {run.data.tags.get(tags.FORMER_ID): run for run in _all_runs(mlflow, new)}
    # Parents first, since their children name them.
    for run in sorted(_all_runs(mlflow, old), key=lambda run: tags.PARENT in run.data.tags):
        run_id, run_tags = run.info.run_id, run.data.tags | {tags.FORMER_ID: run.info.run_id}
        if tags.PARENT in run_tags and (parent := copies.get(run_tags[tags.PARENT])):
            run_tags[tags.PARENT] = parent.info.run_id
        if run_id not in copies:
            copies[run_id] = mlflow.create_run(new, run.info.start_time, run_tags)
        with suppress(FileNotFoundError):
            (folder / run_id).rename(folder / copies[run_id].info.run_id)
        if copies[run_id].info.lifecycle_stage == "active":
            _copy_run(mlflow, run, copies[run_id].info.run_id)
        if run.info.lifecycle_stage != "active":
            mlflow.restore_run(run_id)


def _copy_run(mlflow: "MlflowClient", run: "Run", into: str) -> None:
    from mlflow.entities import Metric, Param

    info, metrics = run.info, []
    for last in map(Metric.from_proto, run.data.to_proto().metrics):
        # A user's metric may have several values at step 0.
        single = not last.step and last.key.startswith(("test/", "val/"))
        metrics += [last] if single else mlflow.get_metric_history(info.run_id, last.key)
    params = [Param(*item) for item in run.data.params.items()]
    mlflow.log_batch(into, metrics, params, synchronous=True)
    mlflow.log_inputs(into, run.inputs.dataset_inputs if run.inputs else None)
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
