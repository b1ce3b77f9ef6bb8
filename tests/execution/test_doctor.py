"""The checks of `doctor` that need no cluster."""

import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import pytest
import torch

from writerid_bench.execution.doctor import device, local, machine
from writerid_bench.execution.doctor.findings import Finding, report
from writerid_bench.execution.resources import Machine
from writerid_bench.methods.word_networks.methods import GrRnn

WITHOUT_RAY_OR_MLFLOW = """
import sys
sys.modules.update(ray=None, mlflow=None)
import writerid_bench.gpu_check
from writerid_bench.cli.app import main
main()
"""


def found(findings):
    return {each.subject: each for each in findings}


def test_doctor_times_every_network_with_neither_ray_nor_mlflow(tmp_path):
    command = [sys.executable, "-c", WITHOUT_RAY_OR_MLFLOW, "doctor"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done
    timed = [line.split()[:2] for line in done.stdout.splitlines() if "images/s" in line]
    names = "diffusion_encoder", "fragnet", "gr_rnn", "probe"
    assert timed[:4] == [["ok", f"{name}:"] for name in names]
    assert f"torch {torch.__version__.partition('+')[0]}" in done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("memory", "shared", "store", "status"),
    [(256, 8, None, "warning"), (256, 16, None, "ok"), (16, 8, None, "ok"), (256, 8, 2**30, "ok")],
)
def test_shared_memory_that_ray_would_not_use_is_noticed(
    memory, shared, store, status, monkeypatch
):
    monkeypatch.setattr(Machine, "here", lambda look_for_gpus: Machine(4, 0, memory))
    usage = SimpleNamespace(total=shared * 2**30)
    monkeypatch.setattr(machine.shutil, "disk_usage", lambda _: usage)
    assert found(machine.check_machine(store))["shared memory"].status == status


@pytest.mark.parametrize(
    ("seen", "status", "cure"), [(1, "FAILED", "Update it"), (0, "warning", "a CUDA build")]
)
def test_a_gpu_that_torch_cannot_use_is_reported_with_its_driver(seen, status, cure, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: seen)
    monkeypatch.setattr(machine, "_driver_version", lambda: "550.54")
    monkeypatch.setattr(machine, "gpu_problem", lambda: "The driver is too old. Update it.")
    driver = found(machine.check_machine())["driver"]
    assert (driver.status, "550.54" in driver.text, cure in driver.text) == (status, True, True)


def test_a_network_that_raises_fails_alone(monkeypatch):
    def train(method, train):
        if isinstance(method, GrRnn):
            raise RuntimeError("CUDA error: no kernel image\nAdvice on debugging.")
        return "trains.", True

    monkeypatch.setattr(device, "_check_training", train)
    printed = []
    assert not report([("GPU 0", device.check_networks())], printed.append)
    assert [line.split()[0] for line in printed] == ["GPU", "ok", "ok", "FAILED", "ok"]
    assert printed[3].endswith("gr_rnn: RuntimeError: CUDA error: no kernel image")
    assert report([("CPU", [Finding("memory", "Little.", "warning")])], printed.append)


def test_the_processes_of_one_machine_reduce_together():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        finding = local._reduce_in(pool, 2)
    assert (finding.status, "over 2 processes" in finding.text) == ("ok", True), finding
