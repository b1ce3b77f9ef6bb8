"""docker/, as far as it can be checked without a Docker engine."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import pytest
from mlflow import MlflowClient
from ray._private.ray_constants import REQUIRE_SHM_SIZE_THRESHOLD

from tests.fitting import SMALL
from tests.slow.compose import DOCKER, POSTGRES, Services, configured, script
from tests.slow.nodes import kill_node, lines, wait_until
from tests.tracking.mirrors import answers, update
from writerid_bench.tracking.download import download_workspace
from writerid_bench.workspace.workspace import Workspace

PASSWORD = "p@ss/word"
REQUIRED = {"POSTGRES_PASSWORD": PASSWORD, "RAY_AUTH_TOKEN": os.urandom(32).hex()}
REQUIRED |= dict.fromkeys(("DATASETS", "SWEEPS", "SITE"), "/folder")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@needs("dockerfile-utils")
def test_the_dockerfile_passes_its_linter():
    subprocess.run(["dockerfile-utils", "lint", DOCKER / "Dockerfile"], check=True)


@needs("actionlint")
def test_the_workflows_pass_their_linter():
    subprocess.run(["actionlint", *DOCKER.parent.glob(".github/workflows/*.yml")], check=True)


@needs("docker-compose")
@pytest.mark.parametrize("name", REQUIRED)
def test_no_secret_or_folder_has_a_default(name):
    refused = configured(**REQUIRED | {name: ""})
    assert refused.returncode
    assert name in refused.stderr


@needs("docker-compose")
def test_ports_stay_on_loopback_and_every_node_has_the_token():
    services = json.loads(configured(**REQUIRED).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for name in services.keys() - {"postgres", "mlflow"}:
        assert services[name]["environment"]["RAY_AUTH_MODE"] == "token"
        assert int(services[name]["shm_size"]) > REQUIRE_SHM_SIZE_THRESHOLD / 0.95
    mounts = {each["target"]: each.get("read_only") for each in services["nightly"]["volumes"]}
    assert mounts["/mnt/data"]


@needs("flock")
def test_each_replica_claims_another_gpu(tmp_path):
    script(tmp_path / "nvidia-smi", "seq 0 1")
    script(tmp_path / "writerid-bench", "echo $CUDA_VISIBLE_DEVICES >>taken; exec sleep 600")
    command = [DOCKER / "gpu-node.sh", tmp_path]
    options = {"cwd": tmp_path, "env": {"PATH": f"{tmp_path}:{os.environ['PATH']}"}}
    with ExitStack() as stack:
        for _ in range(2):
            stack.callback(kill_node, subprocess.Popen(command, **options))
        wait_until(lambda: len(lines(tmp_path / "taken")) == 2)
        assert sorted(lines(tmp_path / "taken")) == ["0", "1"]
        assert b"No GPU is free" in subprocess.run(command, capture_output=True, **options).stderr


@needs("docker-compose")
@pytest.mark.skipif(not (POSTGRES and find_spec("psycopg")), reason="needs PostgreSQL and psycopg")
def test_the_services_own_commands_run_a_night(tmp_path):
    (tmp_path / "sweeps").mkdir()
    sweep = {"dataset": SMALL, "methods": [{"method": "style_svm", "styles": "none"}]}
    (tmp_path / "sweeps/small.yaml").write_text(json.dumps(sweep))
    folders = {name: str(tmp_path / name.lower()) for name in ("DATASETS", "SWEEPS", "SITE")}
    with ExitStack() as stack:
        # Short, for Ray's sockets.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        sizes = {"WORKER_CPUS": "1", "MLFLOW_WORKERS": "1"}
        services = Services(stack, folder, **REQUIRED | folders | sizes)
        services.start_postgres()
        for name in ("mlflow", "ray-head", "cpu-worker"):
            services.start(name)
        night = subprocess.run(
            services.command("nightly"),
            env=services.environment("nightly"),
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert "MLflow is behind" not in night.stderr
        client = MlflowClient(services.local("http://mlflow:5000"))
        assert [run.info.status for run in client.search_runs(["1"])] == ["FINISHED"] * 3, night

        # The same database with no server before it.
        workspace, copy = Workspace(folder / "workspace"), Workspace(tmp_path / "copy")
        place = services.local("postgres:5432")
        uri = f"postgresql://mlflow:{quote(PASSWORD, safe='')}@{place}/mlflow"
        (record,) = workspace.records()
        benchmark = record.benchmark.model_copy(update={"name": "direct"})
        record = record.model_copy(update={"benchmark": benchmark})
        record.write(workspace.record_path(record.name))
        update(record, workspace, uri=uri)
        assert [run.info.status for run in client.search_runs(["2"])] == ["FINISHED"] * 3
        client.delete_experiment("1")
        download_workspace(uri, copy)
        assert answers(copy) == answers(workspace)

        assert night.returncode == 0, night.stderr
        assert (tmp_path / "site/leaderboard/index.html").is_file()
