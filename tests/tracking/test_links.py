import pytest

from writerid_bench.errors import InputError
from writerid_bench.tracking.links import Links, readers_site, record_port
from writerid_bench.workspace.workspace import Workspace

LOOPBACK = ["127.0.0.1:5000", "localhost", "a.localhost.", "[::1]:80", "127.1", "0.0.0.0"]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


def test_a_page_in_the_workspace_links_to_the_port_that_ui_last_served_on(workspace):
    folder = workspace.root / "leaderboard"
    assert readers_site(workspace, folder, None) == "http://127.0.0.1:5000"
    record_port(workspace, 5123)
    assert readers_site(workspace, folder, None) == "http://127.0.0.1:5123"


@pytest.mark.parametrize("uri", [None, *(f"http://{host}" for host in LOOPBACK), "sqlite:///a.db"])
def test_a_page_elsewhere_gets_no_link_to_this_machine(workspace, tmp_path, uri):
    site = readers_site(workspace, tmp_path / "site", uri)
    assert Links(site, {"s": "1"}).entry("s", "a") is None


def test_a_given_address_is_used_without_its_password(workspace, tmp_path):
    assert (
        readers_site(workspace, tmp_path, None, "https://a:b@host/mlflow/") == "https://host/mlflow"
    )
    for given in ("javascript:alert(1)", "host", "sqlite:///a.db"):
        with pytest.raises(InputError, match="--mlflow-url must be"):
            readers_site(workspace, tmp_path, None, given)
