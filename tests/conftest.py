import os
from pathlib import Path

import pytest

from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.workspace.workspace import Workspace

# `make setup` has fetched the weights. No test may depend on the hub.
os.environ["HF_HUB_OFFLINE"] = "1"
# Tiny networks gain nothing from threads, and on a busy machine they wait on each other.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """8 writers x 4 pages x 8 words."""
    return load_dataset(Synthetic(writers=8, pages=4, words=8), tmp_path_factory.mktemp("images"))


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def real_data():
    if "WRITERID_DATA" not in os.environ:
        pytest.skip("WRITERID_DATA does not name a folder with ahawp/ and iam50/")
    return Path(os.environ["WRITERID_DATA"])
