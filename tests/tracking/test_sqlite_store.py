import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow.entities import ViewType
from sqlalchemy import Engine, event

from tests.tracking.mirrors import answers, client_of, experiments, runs, update
from writerid_bench.errors import InputError
from writerid_bench.tracking import sqlite_store
from writerid_bench.tracking.download import download_workspace
from writerid_bench.tracking.sqlite_store import embedded_experiments
from writerid_bench.workspace.workspace import Workspace


def shown(workspace):
    """All that a user sees of each run."""
    client, found = client_of(workspace), {}
    in_use = experiments(client)
    stored = client.search_runs(list(in_use), run_view_type=ViewType.ALL)
    names = {run.info.run_id: run.info.run_name for run in stored}
    for run in stored:
        info, tags = run.info, dict(run.data.tags)
        tags["mlflow.parentRunId"] = names[tags.get("mlflow.parentRunId", info.run_id)]
        history = {
            name: sorted((m.step, m.value) for m in client.get_metric_history(info.run_id, name))
            for name in run.data.metrics
        }
        files = [file.path for file in client.list_artifacts(info.run_id, "results")]
        state = (info.run_id, info.status, info.lifecycle_stage, info.start_time, info.end_time)
        where = in_use[info.experiment_id]
        found[info.run_name] = where, state, tags, run.data.params, history, files
    assert len(found) == len(stored)
    return found


@pytest.fixture
def used(workspace, record):
    """A store in which a user has deleted one run and written a note on another."""
    update(record, workspace)
    ids = {name: run.info.run_id for name, run in runs(workspace).items()}
    client_of(workspace).delete_run(ids["style_svm C=10"])
    client_of(workspace).set_tag(ids["style_svm"], "mlflow.note.content", "the best")
    return workspace


def test_a_copy_shows_the_same_runs_and_leaves_the_original_alone(used, record, tmp_path):
    before, files = shown(used), sorted(used.root.rglob("mlflow-artifacts/**/*"))
    copy = Workspace(shutil.copytree(used.root, tmp_path / "second"))
    assert shown(copy) == before
    update(record, copy)
    assert (shown(used), sorted(used.root.rglob("mlflow-artifacts/**/*"))) == (before, files)
    shutil.rmtree(used.root)
    moved = Workspace(copy.root.rename(tmp_path / "third"))
    assert shown(moved).keys() == before.keys()
    download_workspace(client_of(moved).tracking_uri, fetched := Workspace(tmp_path / "fetched"))
    assert answers(fetched) == answers(moved)


def test_following_a_move_is_completed_after_a_failure(used, tmp_path, monkeypatch):
    def fail(*arguments, replace=sqlite_store._replace_paths):
        replace(*arguments)
        raise OSError("disk full")

    before = shown(used)
    moved = Workspace(used.root.rename(tmp_path / "moved"))
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_store, "_replace_paths", fail)
        with pytest.raises(InputError, match="disk full"):
            client_of(moved)
    assert shown(moved) == before


def test_emptying_the_bin_of_a_copy_leaves_the_original_s_files(used, tmp_path):
    client = client_of(used)
    binned = client.create_experiment("binned", (used.root / "mlflow-artifacts/own").as_uri())
    client.log_text(client.create_run(binned).info.run_id, "mine", "mine.txt")
    client.delete_experiment(binned)
    files = sorted(used.root.glob("mlflow-artifacts/**/*"))
    copy = Workspace(shutil.copytree(used.root, tmp_path / "second"))
    uri = client_of(copy).tracking_uri
    gc = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", uri]
    subprocess.run(gc, env=os.environ | {"MLFLOW_TRACKING_URI": uri}, cwd=tmp_path, check=True)
    assert sorted(used.root.glob("mlflow-artifacts/**/*")) == files
    assert not list(copy.root.rglob("mine.txt"))


def test_a_user_s_own_run_survives_a_move(used, tmp_path):
    client = client_of(used)
    run = client.create_run("1", run_name="mine").info.run_id
    client.log_text(run, "mine", "results/mine.txt")
    for time, value in enumerate((1.0, 2.0)):
        client.log_metric(run, "no steps", value, timestamp=time + 1)
    before = shown(used)
    assert shown(Workspace(used.root.rename(tmp_path / "moved"))) == before


def test_models_and_default_runs_follow_a_move(tmp_path):
    (first := Workspace(tmp_path / "first")).create()
    client = client_of(first)
    run = client.create_run("0").info
    client.log_text(run.run_id, "mine", "model/mine.txt")
    logged = client.create_logged_model("0").model_id
    client.create_registered_model("mine")
    client.create_model_version("mine", f"{run.artifact_uri}/model", run.run_id)
    client = client_of(moved := Workspace(first.root.rename(tmp_path / "moved")))
    assert client.list_artifacts(run.run_id, "model")
    assert client.get_logged_model(logged).artifact_location.startswith(moved.root.as_uri())
    assert client.get_model_version_download_uri("mine", "1").startswith(moved.root.as_uri())


def test_a_workspace_of_0_1_0_has_links_before_and_after_its_store_is_opened(tmp_path):
    archive = Path(__file__).parents[1] / "formats/1/study.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    records = (workspace := Workspace(tmp_path / "writerid-runs")).records()
    earlier = embedded_experiments(workspace, records)
    client = client_of(workspace)
    later = embedded_experiments(workspace, records)
    for record in records:
        name = record.benchmark.name
        assert client.get_experiment(earlier[record.name]).name.startswith(name)
        assert client.get_experiment(later[record.name]).name == name


def test_a_store_whose_creation_is_cut_short_is_not_there(tmp_path):
    def interrupt(connection, cursor, statement, *rest):
        if "CREATE TABLE runs" in statement:
            raise KeyboardInterrupt

    event.listen(Engine, "after_cursor_execute", interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            client_of(Workspace(tmp_path))
    finally:
        event.remove(Engine, "after_cursor_execute", interrupt)
    assert not (tmp_path / "mlflow.db").exists()
