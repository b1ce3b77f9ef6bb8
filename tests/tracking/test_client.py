import ast
import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.tracking.mirrors import client_of
from writerid_bench import tracking
from writerid_bench.errors import InputError
from writerid_bench.source import ROOT
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.client import Client, TrackingError, connected

PUBLIC = {"mlflow", "mlflow.entities", "mlflow.models", "mlflow.types"}
BEHIND_THE_CLIENT = r"\b(INSERT INTO|UPDATE \S+ SET|DELETE FROM|(ALTER|DROP) TABLE)\b|api/2\.0"
SYNC = """
import alembic, logging, os, sys
from pathlib import Path
from writerid_bench.progress import Progress
from writerid_bench.tracking.tracker import Tracker
from writerid_bench.workspace.workspace import Workspace

def state():
    loggers = map(logging.getLogger, ("", "mlflow", "alembic", "sqlalchemy.engine"))
    return dict(os.environ), [(it.level, it.handlers[:], it.propagate) for it in loggers]

logging.getLogger("mlflow").addHandler(logging.NullHandler())
before, workspace = state(), Workspace(Path(sys.argv[1]))
with (tracker := Tracker(workspace, None)).tracked(workspace.records().pop, Progress(), live=False):
    pass
assert "mlflow" in sys.modules and not tracker.behind
assert state() == before, (before[1], state()[1], state()[0].items() ^ before[0].items())
"""


def test_only_mlflow_s_public_interface_is_used():
    files = sorted(ROOT.rglob(f"{tracking.__name__.replace('.', '/')}/*.py"))
    assert files
    for file in files:
        source = file.read_text()
        # The client has no call to follow a moved workspace.
        allowed = ["UPDATE `{table}` SET"] if file.name == "sqlite_store.py" else []
        assert [found[0] for found in re.finditer(BEHIND_THE_CLIENT, source)] == allowed, file
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("mlflow"):
                assert node.module in PUBLIC, file
                assert not any(each.name.startswith("_") for each in node.names), file
            elif isinstance(node, ast.Import):
                assert not any(each.name.startswith("mlflow") for each in node.names), file
            elif isinstance(node, ast.Attribute) and node.attr.startswith("_"):
                assert node.attr.endswith("__") or ast.unparse(node.value) == "self", file


def test_a_first_sync_leaves_the_environment_and_logging_as_they_were(workspace, record):
    (workspace.root / "mlflow.db").unlink()
    # An earlier test's import of MLflow may have set some.
    environment = {name: value for name, value in os.environ.items() if "MLFLOW" not in name}
    done = subprocess.run(
        [sys.executable, "-c", SYNC, workspace.root], env=environment, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b""), done.stderr.decode()


def test_a_uri_s_credentials_last_only_while_a_client_is_open(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "bob")
    before = dict(os.environ)
    with Client(Address.parse("http://ada:hunter2@127.0.0.1"), workspace):
        with Client(None, workspace):
            pass
        assert os.environ["MLFLOW_TRACKING_PASSWORD"] == "hunter2"
    assert dict(os.environ) == before


def test_a_closed_client_makes_no_request(workspace):
    with connected(None, workspace) as client:
        client.connect()
    with pytest.raises(TrackingError, match="closed"):
        client.experiment_id("late")
    assert not client_of(workspace).get_experiment_by_name("late")


def test_a_series_longer_than_a_batch_is_whole(workspace):
    with connected(None, workspace) as client:
        run = client.create_run(client.experiment_id("long"), {})
        client.log(run, {"loss": dict.fromkeys(range(1700), 0.5)}, {"a": "1"}, {"b": "2"})
    assert len(client_of(workspace).get_metric_history(run.id, "loss")) == 1700


def test_a_remote_server_s_own_folder_is_not_created_here(workspace, tmp_path):
    with connected(None, workspace) as client:
        run = client.create_run(client.experiment_id("any"), {})
    run = replace(run, artifact_uri=f"{tmp_path}/theirs/1/{run.id}/artifacts")
    # This client is never opened, so it can send nothing.
    client = Client(Address.parse("http://server.invalid"), workspace)
    with pytest.raises(InputError, match="--serve-artifacts"):
        client.upload(run, {"record.json": b"{}"})
    assert not (tmp_path / "theirs").exists()
