"""docker/kuberay.yaml, as far as it can be checked without Kubernetes."""

import json
import shlex
import shutil
import subprocess
from importlib.metadata import version

import pytest
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ruamel.yaml import YAML
from typer.main import get_command

from tests.slow.compose import DOCKER
from writerid_bench.cli.app import app
from writerid_bench.execution.local_node import WORKER_VARIABLES
from writerid_bench.execution.resources import AUTOSCALED_NODES, Machine, autoscaled_machines

JOB = YAML(typ="safe").load(DOCKER / "kuberay.yaml")
CLUSTER = JOB["spec"]["rayClusterSpec"]
PODS = [g["template"]["spec"] for g in (CLUSTER["headGroupSpec"], *CLUSTER["workerGroupSpecs"])]


@pytest.mark.skipif(not shutil.which("kubernetes-validate"), reason="it is not installed")
def test_the_pods_match_the_schema_of_kubernetes(tmp_path):
    def valid(spec):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec}
        (file := tmp_path / "pod.yaml").write_text(json.dumps(pod))
        return subprocess.run(["kubernetes-validate", "--strict", file]).returncode == 0

    assert all(map(valid, PODS))
    assert not valid(PODS[0] | {"volume": []})


def test_the_job_plans_for_the_nodes_that_ray_s_autoscaler_would_add(monkeypatch):
    variables = {each["name"]: each["value"] for each in PODS[0]["containers"][0]["env"]}
    monkeypatch.setenv(AUTOSCALED_NODES, variables[AUTOSCALED_NODES])
    cluster = {"metadata": JOB["metadata"] | {"namespace": "default"}, "spec": CLUSTER}
    groups = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"].values()
    assert autoscaled_machines() == [
        Machine(has["CPU"], has["GPU"], has["memory"] / 2**30)
        for group in groups
        for has in [group["resources"]] * group["max_workers"]
    ]


def test_the_entrypoint_parses_and_names_the_installed_ray():
    _, name, *words = shlex.split(JOB["spec"]["entrypoint"])
    assert get_command(app).commands[name].make_context(name, words).params["address"] == "auto"
    assert CLUSTER["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_the_image_has_what_kuberay_and_the_workers_need():
    stage = (DOCKER / "Dockerfile").read_text().partition(" AS kuberay\n")[2].partition("FROM")[0]
    needed = ["wget", "ray[default]", *map("=".join, WORKER_VARIABLES.items())]
    assert [each for each in needed if each not in stage] == []
