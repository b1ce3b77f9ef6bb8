import shutil

import pytest

from tests.fitting import fill
from tests.tracking.mirrors import client_of
from writerid_bench.workspace.workspace import Workspace


@pytest.fixture(scope="package")
def empty_store(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("store"))
    client_of(workspace)
    return workspace.root / "mlflow.db"


@pytest.fixture
def workspace(tmp_path, empty_store):
    workspace = Workspace(tmp_path / "50% a?b#c é")
    workspace.create()
    shutil.copy(empty_store, workspace.root)
    return workspace


@pytest.fixture(scope="package")
def finished(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("finished"))
    fill(workspace, methods=[{"method": "style_svm", "C": {"grid": [0.01, 10]}}])
    return workspace


@pytest.fixture
def record(workspace, finished):
    """Of a sweep whose results are all in `workspace`."""
    for part in ("results", "sweeps"):
        shutil.copytree(finished.root / part, workspace.root / part)
    return workspace.records()[0]
