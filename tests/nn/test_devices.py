"""What can be shown of the GPU path with neither a GPU nor the pretend one."""

from types import SimpleNamespace

import pytest
import torch

from tests.fitting import batch_of
from tests.nn.networks import NETWORKS, trainer_of
from writerid_bench import gpu_check
from writerid_bench.methods.probe.method import Probe
from writerid_bench.nn import description, device


@NETWORKS
def test_a_step_compiles_as_one_graph(method, dataset):
    plain, compiled = trainer_of(method, dataset), trainer_of(method, dataset)
    compiled.step_losses = torch.compile(compiled.step_losses, fullgraph=True, backend="eager")
    first_losses = []
    for trainer in (plain, compiled):
        torch.manual_seed(0)
        first_losses.append(trainer.plain_step(*trainer.plan_epoch(0, 0)[0]))
    torch.testing.assert_close(*first_losses)


def test_a_gpu_s_batches_of_tiles_give_the_features_of_single_tiles(dataset, monkeypatch):
    (stage,) = Probe(copies=0, backbone="test_resnet", pretrained=False).image_stages()
    images = list(dataset.images)[:12]
    (single,) = stage.run({}, batch_of(images)).values()
    batches, chunks = description._batches, description._chunks
    monkeypatch.setattr(description, "_batches", lambda tiles, _: batches(tiles, True))
    monkeypatch.setattr(description, "_chunks", lambda images, _: chunks(images, 7))
    (batched,) = stage.run({}, batch_of(images)).values()
    torch.testing.assert_close(batched, single, atol=0.01, rtol=0.002)


@pytest.fixture
def cuda_build(monkeypatch):
    monkeypatch.delenv("WRITERID_PRETEND_GPUS", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


def test_a_driver_that_cannot_start_cuda_is_named_with_the_cure(cuda_build, monkeypatch, capsys):
    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")

    monkeypatch.setattr(torch.cuda, "init", fail)
    assert gpu_check.main() == 2
    message = capsys.readouterr().err
    assert all(each in message for each in ("12040", "CUDA 13.0", "Install an NVIDIA driver"))


@pytest.mark.parametrize(("capability", "refused"), [((7, 0), True), ((8, 9), False)])
def test_a_card_older_than_the_build_is_refused(capability, refused, cuda_build, monkeypatch):
    cuda = SimpleNamespace(
        init=lambda: None,
        get_arch_list=lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"],
        device_count=lambda: 1,
        get_device_capability=lambda _: capability,
        get_device_name=lambda _: "Tesla V100",
    )
    monkeypatch.setattr(torch, "cuda", cuda)
    assert ("7.5, and the Tesla V100 has 7.0" in (device.gpu_problem() or "")) == refused


def test_a_gpu_that_torch_sees_can_be_withheld(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with device.use_gpu(False):
        assert device.visible_device().type == "cpu"
    assert device.visible_device().type == "cuda"


def test_resident_data_is_sized_by_what_is_left_of_the_trial_s_fraction(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (70, 80))
    monkeypatch.setattr(torch.cuda, "get_per_process_memory_fraction", lambda: 0.25)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda: 4)
    assert device.resident_bytes(torch.device("cuda")) == 4


@pytest.mark.parametrize(("peak", "fraction"), [(2, 0.25), (0, 0)])
def test_a_trial_needs_more_of_a_gpu_than_its_peak(peak, fraction, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (0, 16 * 2**30))
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda: peak * 2**30)
    assert device.needed_fraction() == fraction
