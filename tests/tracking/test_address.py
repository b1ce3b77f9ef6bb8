import subprocess
import sys
from urllib.parse import unquote

import pytest

from writerid_bench.errors import InputError
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.links import Links, readers_site
from writerid_bench.workspace.workspace import Workspace


@pytest.mark.parametrize(
    "uri",
    [
        "ada:hunter2@host:5000",
        "ftp://ada:hunter2@host",
        "http://ada:hunter2/x@host",
        "http://ada:12/hunter2@host",
        "http://ada:hunter2#x@host",
        "http://ada:hunter2",
        "http://host?token=hunter2",
        "postgresql://ada:a@hunter2@host/db",
        "postgresql+absent://ada:hunter2@host/db",
        "sqlite://",
        "./hunter2",
    ],
)
def test_a_bad_uri_is_refused_without_being_repeated(uri):
    with pytest.raises(InputError, match="tracking URI") as refusal:
        Address.parse(uri)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "uri", ["file:./mlruns", "file:///data/mlruns", "./mlruns", "mlruns", "/a:b/mlruns", "~/mlruns"]
)
def test_a_file_store_is_called_unsupported(uri):
    with pytest.raises(InputError, match=r"file stores are unsupported.*unset MLFLOW_TRACKING_URI"):
        Address.parse(uri)


def test_no_form_of_the_password_is_shown(tmp_path):
    address = Address.parse(uri := "https://ada:hunter%402@host:8443/mlflow/")
    assert address.public == "https://host:8443/mlflow"
    assert address.login_variables["MLFLOW_TRACKING_PASSWORD"] == "hunter@2"
    assert "hunter" not in address.redact(f"{address!r} {uri} {unquote(uri)}")
    links = Links(readers_site(Workspace(tmp_path / "workspace"), tmp_path, uri), {"a": "3"})
    assert links.entry("a", "b").startswith("https://host:8443/mlflow/#/experiments/3/")


def test_links_need_no_mlflow():
    check = "import sys, writerid_bench.tracking.links; sys.exit('mlflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
