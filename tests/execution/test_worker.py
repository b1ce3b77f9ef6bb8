"""Holding work to the GPU that it has reserved."""

import os
import socket
import subprocess
import sys

import pytest
import ray
import torch

from tests.execution.methods import entry
from tests.fitting import SMALL
from writerid_bench import InputError, run_sweep
from writerid_bench.errors import RunError
from writerid_bench.execution.worker import reserved_gpu
from writerid_bench.nn import device


@pytest.fixture
def unusable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(device, "gpu_problem", lambda: "The driver is too old. Update it.")


def test_every_trial_s_thread_is_limited_in_libraries_that_were_already_loaded():
    program = """
import concurrent.futures, sklearn.svm, threadpoolctl
from writerid_bench.execution.worker import _limit_threads

def trial():
    _limit_threads(2)
    return {each["num_threads"] for each in threadpoolctl.threadpool_info()}

for _ in range(2):
    with concurrent.futures.ThreadPoolExecutor() as thread:
        assert thread.submit(trial).result() == {2}
"""
    loaded_with = {"OMP_NUM_THREADS": "5", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | loaded_with, check=True)


def test_a_fraction_of_a_gpu_caps_torch_s_allocator(monkeypatch):
    caps = []
    monkeypatch.setenv("WRITERID_PRETEND_GPUS", "1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", caps.append)
    with reserved_gpu(0.25):
        assert caps == [0.25]


def test_work_without_a_gpu_sees_none_even_if_cuda_has_started(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with reserved_gpu(0):
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
        assert device.visible_device().type == "cpu"


@pytest.mark.usefixtures("unusable_gpu")
def test_work_that_holds_an_unusable_gpu_fails_and_names_the_node(monkeypatch):
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "127.0.0.1")
    message = f"{socket.gethostname()}.*The driver is too old"
    with pytest.raises(RunError, match=message), reserved_gpu(1):
        pytest.fail("it would have trained on the CPU")


@pytest.mark.usefixtures("unusable_gpu")
def test_a_stage_runs_on_the_cpu_if_this_machine_s_gpu_is_unusable(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OBSERVED", str(tmp_path))
    sweep = {"name": "gpu", "dataset": SMALL, "methods": [entry(label="x", gpu_stage=True)]}
    run_sweep(sweep, tmp_path / "workspace")
    notes = [line.split() for line in (tmp_path / "notes").read_text().splitlines()]
    assert {(what, gpus) for what, _, gpus in notes} == {("x", "''"), ("fit-Plain", "''")}
    said = " ".join(capfd.readouterr().err.split())
    assert said.count("run on the CPU") == said.count("The driver is too old") == 1


@pytest.mark.usefixtures("unusable_gpu")
@pytest.mark.parametrize("asked", [None, 1])
def test_an_unusable_gpu_on_this_machine_is_refused_before_any_training(tmp_path, asked):
    sweep = {"name": "gpu", "dataset": SMALL, "methods": [entry("OneGpu")]}
    sweep["resources"] = {"gpus_per_trial": asked}
    with pytest.raises(InputError, match=r"cannot use its GPU\. The driver is too old"):
        run_sweep(sweep, tmp_path / "workspace", quiet=True)
    assert not list(tmp_path.glob("workspace/results/*"))
