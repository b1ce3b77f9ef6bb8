import shutil

import pytest

from tests.fitting import fill
from tests.slow.nodes import wait_until
from tests.tracking.mirrors import client_of, runs, update
from writerid_bench.progress import Progress
from writerid_bench.tracking.tracker import Tracker
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.workspace import Workspace


def sync(workspace, values=(1, 10), folds=None, status="FINISHED", **keys):
    record = fill(
        workspace, folds, methods=[{"method": "style_svm", "C": {"grid": list(values)}}], **keys
    )
    update(record, workspace, status)
    return record


def ids(workspace):
    return {name: run.info.run_id for name, run in runs(workspace).items()}


def test_a_second_update_changes_nothing(workspace):
    sync(workspace)
    before = {name: run.to_dictionary() for name, run in runs(workspace).items()}
    sync(workspace)
    assert set(before) == {"small", "style_svm", "style_svm C=1", "style_svm C=10"}
    assert {name: run.to_dictionary() for name, run in runs(workspace).items()} == before


def test_the_headline_appears_in_the_same_run_once_every_fold_is_done(workspace):
    sync(workspace, folds=[0])
    before, metrics = ids(workspace), runs(workspace)["style_svm"].data.metrics
    assert set(metrics) == {"test/top1/fold_0", "test/top5/fold_0", "val/top1/fold_0"}
    sync(workspace)
    assert ids(workspace) == before
    assert "test/top1" in runs(workspace)["style_svm"].data.metrics


def test_an_outdated_headline_is_never_left_standing(workspace):
    sync(workspace, values=[0.01])
    first = runs(workspace)
    sync(workspace, values=[0.01, 10], folds=[0])
    assert "test/top1" not in runs(workspace)["style_svm"].data.metrics
    sync(workspace, values=[0.01, 10])
    last = runs(workspace)
    assert (
        last["style_svm"].data.metrics["test/top1"] > first["style_svm"].data.metrics["test/top1"]
    )
    assert last["style_svm C=0.01"].info.run_id == first["style_svm C=0.01"].info.run_id


def test_a_failed_run_recovers_when_its_trial_does(workspace):
    record = sync(workspace, folds=[0, 1])
    Failure(traceback="Traceback\nOSError: gone").write(
        workspace.failure_path(record.trials()[2].key)
    )
    update(record, workspace, "FINISHED")
    assert runs(workspace)["style_svm C=1"].info.status == "FAILED"
    assert runs(workspace)["style_svm C=10"].info.status == "FINISHED"
    sync(workspace)
    assert {run.info.status for run in runs(workspace).values()} == {"FINISHED"}
    assert "writerid.error" not in runs(workspace)["style_svm C=1"].data.tags


def test_runs_that_a_killed_driver_left_running_are_closed(workspace):
    sync(workspace, folds=[0], status="RUNNING")
    assert {run.info.status for run in runs(workspace).values()} == {"RUNNING"}
    sync(workspace, values=[1])
    statuses = {name: run.info.status for name, run in runs(workspace).items()}
    assert statuses.pop("superseded: style_svm C=10") == "KILLED"
    assert set(statuses.values()) == {"FINISHED"}


def test_a_run_that_the_user_deleted_stays_deleted(workspace):
    sync(workspace, folds=[0])
    client_of(workspace).delete_run(ids(workspace)["style_svm C=1"])
    sync(workspace)
    assert set(runs(workspace)) == {"small", "style_svm", "style_svm C=10"}


def test_artifacts_follow_a_moved_workspace(workspace, tmp_path):
    sync(workspace, folds=[0], name="it's `odd`")
    moved = Workspace(workspace.root.rename(tmp_path / "moved"))
    sync(moved, name="it's `odd`")
    assert len(client_of(moved).list_artifacts(ids(moved)["style_svm"], "results")) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


@pytest.mark.parametrize("shared", [False, True])
def test_only_the_workspace_s_own_store_gets_pictures(shared, workspace, record, tmp_path):
    (pictures := workspace.pictures(record.trials()[0].key)).mkdir(parents=True)
    (pictures / "generated.png").write_bytes(b"handwriting")
    (store := tmp_path / "shared").mkdir()
    uri = f"sqlite:///{shutil.copy(workspace.root / 'mlflow.db', store)}" if shared else None
    with Tracker(workspace, uri).tracked(lambda: record, Progress(), live=False):
        pass
    artifacts = (store if shared else workspace.root) / "mlflow-artifacts"
    assert list(artifacts.rglob("*.parquet"))
    assert len(list(artifacts.rglob("*.png"))) == (not shared)


def test_the_last_sync_goes_on_beside_other_work(workspace, record):
    def meanwhile():
        wait_until(lambda: list(workspace.root.glob("mlflow-artifacts/**/record.json")))
        called.append(True)

    called, tracker = [], Tracker(workspace, None)
    with tracker.tracked(lambda: record, Progress(), live=False, meanwhile=meanwhile):
        pass
    assert called
    assert {run.info.status for run in runs(workspace).values()} == {"FINISHED"}
