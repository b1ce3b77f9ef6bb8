"""A shared MLflow server that dies, hangs, loses replies and has other users."""

import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType

from tests.end_to_end.program import Study
from tests.fitting import SMALL, fill
from tests.slow.gateway import PASSWORD, TOKEN, USER, Gateway, mlflow_server
from tests.slow.nodes import lines, wait_until
from tests.tracking.mirrors import answers, update
from writerid_bench.errors import InputError
from writerid_bench.progress import Progress
from writerid_bench.tracking import tracker
from writerid_bench.tracking.address import credentials_withheld
from writerid_bench.tracking.download import download_workspace
from writerid_bench.workspace.workspace import Workspace

SECRET = PASSWORD[:6]
WHOLE = dict.fromkeys(("small", "style_svm", "style_svm (fixed)"), "FINISHED")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("server")) as port:
        yield port


@pytest.fixture
def client(port):
    client = MlflowClient(f"http://127.0.0.1:{port}")
    yield client
    for experiment in experiments(client):
        client.rename_experiment(experiment, f"done {experiment}")
        client.delete_experiment(experiment)


@pytest.fixture
def gateway(port, client):
    with Gateway(port) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("finished"))
    return fill(workspace, methods=[{"method": "style_svm", "styles": "none"}]), workspace


def experiments(client):
    return [each.experiment_id for each in client.search_experiments() if each.name != "Default"]


def runs(client, view=ViewType.ACTIVE_ONLY):
    found = client.search_runs(experiments(client), run_view_type=view)
    by_name = {run.info.run_name: run for run in found}
    assert len(by_name) == len(found)
    return by_name


def statuses(client, view=ViewType.ACTIVE_ONLY):
    return {name: run.info.status for name, run in runs(client, view).items()}


def downloaded(gateway, tmp_path):
    download_workspace(gateway.uri, copy := Workspace(tmp_path / "copy"))
    return answers(copy)


def test_a_sweep_outlives_its_server_and_the_next_run_catches_up(
    gateway, client, tmp_path, monkeypatch
):
    study = Study(tmp_path)
    shutil.copy(Path(__file__).with_name("observed.py"), tmp_path)
    entry = {"method": "observed.py:Gated", "name": "gated", "number": {"grid": [1, 2]}}
    study.write(dataset=SMALL, methods=[entry], resources={"cpus_per_trial": 1})
    (tmp_path / "gate").touch()
    monkeypatch.setenv("OBSERVED", str(tmp_path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", gateway.uri)
    with study.start("run", "sweep.yaml") as process:
        try:
            wait_until(lambda: lines(tmp_path / "held") or process.poll() is not None)
            assert process.poll() is None, process.communicate()
            wait_until(lambda: "RUNNING" in statuses(client).values())
            gateway.fate = lambda path: "drop"
            worker = psutil.Process(int(lines(tmp_path / "held")[0]))
            inherited = [worker.environ(), worker.parent().environ(), worker.cmdline()]
        finally:
            (tmp_path / "gate").unlink()
        out, err = process.communicate()
    assert process.returncode == 0, err
    assert err.count("MLflow is behind") == 1
    assert SECRET not in f"{out} {err} {inherited}"
    results, fits = study.results(), lines(tmp_path / "fits")
    assert len(results) == len(fits) == 6

    gateway.fate = lambda path: "pass"
    out, err = study.run()
    assert "MLflow is behind" not in err
    assert (study.results(), lines(tmp_path / "fits")) == (results, fits)
    assert list(statuses(client, ViewType.ALL).values()) == ["FINISHED"] * 4
    assert downloaded(gateway, tmp_path) == answers(Workspace(study.workspace))
    shown = str([run.to_dictionary() for run in runs(client).values()])
    assert SECRET not in f"{out} {err} {shown}"
    assert str(tmp_path) not in shown
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]
    assert not (study.workspace / "mlflow.db").exists()

    # Not even a server that never answers can hold up Ctrl-C.
    asked = threading.Event()
    gateway.fate = lambda path: asked.set() or "hang"
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")
    with study.start("run", "sweep.yaml") as process:
        wait_until(asked.is_set)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130


class Listener(Progress):
    def __init__(self):
        self.said = []

    def say(self, message):
        self.said.append(message)


def test_a_server_that_hangs_is_left_behind(gateway, finished, monkeypatch):
    record, workspace = finished
    monkeypatch.setattr(tracker, "TIMEOUT", 0.2)
    gateway.fate = lambda path: "drop" if gateway.closed.is_set() else "hang"
    with tracker.Tracker(workspace, gateway.uri).tracked(
        lambda: record, log := Listener(), live=True
    ):
        pass
    assert log.said[0].endswith(f"http://{gateway.place} did not answer in time.")


def test_a_server_that_returns_is_caught_up_during_the_run(gateway, client, finished, monkeypatch):
    record, workspace = finished
    monkeypatch.setattr(tracker, "SHORTEST_PAUSE", 0.1)
    monkeypatch.setattr(tracker, "PAUSE_PER_RESULT", 0)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", USER)
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    gateway.fate = lambda path: "drop"
    uri = f"http://{gateway.place}"
    with tracker.Tracker(workspace, uri).tracked(lambda: record, log := Listener(), live=True):
        wait_until(lambda: log.said)
        gateway.fate = lambda path: "pass"
        wait_until(lambda: "MLflow has caught up." in log.said)
        assert statuses(client) == WHOLE


def test_the_reply_to_any_write_may_be_lost(gateway, client, finished, tmp_path):
    record, workspace = finished
    requests = []
    gateway.fate = lambda path: requests.append(path) or ("lose" if lost(path) else "pass")

    def lost(path):
        """Each of the first three writes of a kind, which is one for each run."""
        writes = ("/create", "/log-batch", "/update", "/record.json")
        return path.endswith(writes) and requests.count(path) in (1, 3, 5)

    for failures in count():
        assert failures < 20
        try:
            update(record, workspace, uri=gateway.uri)
            break
        except Exception:
            continue
    assert failures > 8
    gateway.fate = lambda path: "pass"
    assert statuses(client, ViewType.ALL) == WHOLE
    entry = runs(client)["style_svm"].info.run_id
    assert len(client.get_metric_history(entry, "test/top1")) == 1
    assert downloaded(gateway, tmp_path) == answers(workspace)


def test_two_workspaces_that_create_everything_at_once_leave_one_of_each(
    gateway, client, finished, tmp_path
):
    record, workspace = finished
    twin = Workspace(shutil.copytree(workspace.root, tmp_path / "twin"))
    together, created = threading.Barrier(2), count()

    def fate(path):
        # The experiment, and then the sweep's run.
        if path.endswith("/create") and next(created) < 4:
            together.wait(60)
        return "pass"

    def drive(each):
        with tracker.Tracker(each, gateway.uri).tracked(
            lambda: record, log := Listener(), live=False
        ):
            pass
        return log.said

    gateway.fate = fate
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(drive, (workspace, twin))) == [[], []]
    assert statuses(client) == WHOLE
    assert client.search_runs(experiments(client), run_view_type=ViewType.DELETED_ONLY)
    found = runs(client)
    parent = found.pop("small").info.run_id
    assert {run.data.tags["mlflow.parentRunId"] for run in found.values()} == {parent}
    assert downloaded(gateway, tmp_path) == answers(workspace)


def test_what_a_user_deleted_stays_deleted(gateway, client, finished, tmp_path):
    record, workspace = finished
    update(record, workspace, uri=gateway.uri)
    client.delete_run(runs(client)["style_svm (fixed)"].info.run_id)
    update(record, workspace, uri=gateway.uri)
    assert set(runs(client)) == {"small", "style_svm"}
    assert downloaded(gateway, tmp_path) == answers(workspace)

    (experiment,) = experiments(client)
    client.delete_experiment(experiment)
    with pytest.raises(InputError, match="has been deleted") as refusal:
        update(record, workspace, uri=gateway.uri)
    assert SECRET not in str(refusal.value)
    assert download_workspace(gateway.uri, Workspace(tmp_path / "empty")) == {}
    client.restore_experiment(experiment)


def test_a_wrong_password_is_refused_without_being_shown(gateway, tmp_path):
    with pytest.raises(InputError, match="401") as refusal:
        download_workspace(f"http://{USER}:{SECRET}@{gateway.place}", Workspace(tmp_path))
    assert SECRET not in str(refusal.value)


def test_a_token_is_sent_though_it_is_withheld_while_ray_starts(
    gateway, client, finished, monkeypatch, capfd
):
    record, workspace = finished
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", TOKEN)
    before, asked = dict(os.environ), threading.Event()
    gateway.fate = lambda path: asked.set() or "pass"
    sweep = tracker.Tracker(workspace, f"http://{gateway.place}")
    with sweep.tracked(lambda: record, log := Listener(), live=True):
        wait_until(asked.is_set)
        with credentials_withheld():
            assert TOKEN not in os.environ.values()
            time.sleep(0.5)
    assert (log.said, statuses(client), dict(os.environ)) == ([], WHOLE, before)
    assert tuple(capfd.readouterr()) == ("", "")


def test_a_server_that_does_not_serve_artifacts_gets_them_in_its_folder(finished, tmp_path):
    record, workspace = finished
    root = ("--default-artifact-root", str(tmp_path / "artifacts"))
    with mlflow_server(tmp_path, "--no-serve-artifacts", *root) as port:
        update(record, workspace, uri=f"http://127.0.0.1:{port}")
        download_workspace(f"http://127.0.0.1:{port}", copy := Workspace(tmp_path / "copy"))
    assert answers(copy) == answers(workspace)


def test_a_server_that_is_not_there_fails_at_the_first_request(tmp_path):
    with Gateway(behind=None) as gateway:
        requests = []
        gateway.fate = lambda path: requests.append(path) or "drop"
        with pytest.raises(InputError, match="Check that it is up") as refusal:
            download_workspace(gateway.uri, Workspace(tmp_path))
    assert len(requests) == 1
    assert SECRET not in str(refusal.value)
