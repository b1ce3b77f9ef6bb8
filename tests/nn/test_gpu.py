"""What only a real GPU can show. These tests need neither Ray nor MLflow, and skip without one."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from tests.fitting import batch_of, trial_of
from tests.nn.networks import ENCODER, NETWORKS, trainer_of
from writerid_bench import gpu_check
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.probe.method import Probe
from writerid_bench.nn import device
from writerid_bench.nn.cuda_graphs import GraphedStep

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@NETWORKS
def test_a_replayed_step_learns_what_a_plain_one_does_and_never_waits(method, dataset):
    graphed, plain = trainer_of(method, dataset), trainer_of(method, dataset)
    step = graphed.step_function()
    for epoch in range(2):
        expected = plain.train_epoch(epoch, plain.plain_step)
        assert graphed.train_epoch(epoch, step) == pytest.approx(expected, rel=0.01)
    assert step._graphs
    assert not any(step.waits[shapes] for shapes in step._graphs)


@NETWORKS
def test_data_that_does_not_fit_trains_alike_without_a_graph(method, dataset, monkeypatch):
    resident = trainer_of(method, dataset)
    expected = resident.train_epoch(0, resident.step_function())
    monkeypatch.setattr(device, "resident_bytes", lambda _: 0)
    streamed = trainer_of(method, dataset)
    assert streamed.train_epoch(0, step := streamed.step_function()) == pytest.approx(
        expected, 0.01
    )
    assert not step._graphs


def test_a_step_that_cannot_be_captured_is_still_taken():
    total = torch.zeros((), device="cuda")

    def step(amount):
        if torch.cuda.is_current_stream_capturing():
            raise RuntimeError("not capturable")
        total.add_(amount)

    def take_steps(graphed):
        for _ in range(6):
            graphed(torch.ones((), device="cuda"))

    with pytest.warns(UserWarning, match="without a CUDA graph"):
        take_steps(GraphedStep(step, ()))
    assert total.item() == 6


@NETWORKS
@pytest.mark.parametrize("on_gpu", [(True, True), (True, False), (False, True)], ids=str)
def test_a_checkpoint_resumes_on_either_device(method, on_gpu, dataset):
    epochs = []
    with device.use_gpu(on_gpu[0]):
        whole = trial_of(method, dataset, on_epoch=lambda each: epochs.append(deepcopy(each))).fit()
    with device.use_gpu(on_gpu[1]):
        resumed = trial_of(method, dataset, checkpoints={0: epochs[0].checkpoint}).fit()
    # Each device has its own random numbers, and so its own crops.
    expected = pytest.approx(whole.notes.curves["loss"], rel=0.01 if all(on_gpu) else 0.25)
    assert resumed.notes.curves["loss"] == expected


@NETWORKS
def test_a_fit_gives_its_memory_back(method, dataset):
    held = []
    for _ in range(3):
        trial_of(method, dataset).fit()
        held.append(torch.cuda.memory_allocated())
    assert held[2] <= held[1] + 2**20


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit", "test_convnext"])
@pytest.mark.parametrize(("precision", "bound"), [("float32", 0.002), ("bfloat16", 0.05)])
def test_a_probe_s_features_are_the_cpu_s_whatever_their_batch(backbone, precision, bound, dataset):
    (stage,) = Probe(
        copies=0, backbone=backbone, pretrained=False, precision=precision
    ).image_stages()
    images = [np.array([[255, 0]], np.uint8), np.full((40, 40), 255, np.uint8)]
    images += [np.tile(next(iter(dataset.images)), (3, 12)), *dataset.images.take(np.arange(40))]

    def features(images):
        return next(iter(stage.run({}, batch_of(images)).values())).astype(np.float32)

    together, alone = features(images), features(images[-1:])
    with device.use_gpu(False):
        on_cpu = features(images)
    assert np.linalg.norm(together - on_cpu) < bound * np.linalg.norm(on_cpu)
    assert np.linalg.norm(together[-1:] - alone) < 0.001 * np.linalg.norm(alone)


def test_generated_images_join_the_replayed_steps(dataset):
    changes = {"generated": 1, "epochs": 6, "learning_rate": 2e-3, "precision": "auto"}
    trial = trial_of(DiffusionEncoder(**ENCODER | changes), dataset)
    assert np.mean(trial.test(trial.fit(), NO_WARP).ranking.ranks) < 4


def test_resident_data_is_sized_by_the_trial_s_fraction_of_the_gpu():
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(0.1)
    try:
        assert 0 < device.resident_bytes(torch.device("cuda")) <= 0.025 * total
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@NETWORKS
def test_a_trial_runs_within_the_fraction_that_it_was_found_to_need(method, dataset):
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    trial_of(method, dataset).fit()
    fraction = device.needed_fraction()
    assert 0 < fraction < 1
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(fraction)
    try:
        trial_of(method, dataset).fit()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_the_check_of_a_machine_s_gpus_passes(capsys):
    assert gpu_check.main() == 0, capsys.readouterr()
