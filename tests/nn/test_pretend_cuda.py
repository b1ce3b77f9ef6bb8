"""Every network and GPU stage on a pretend GPU, which notices tensors on the wrong device."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL

from tests.fitting import batch_of, trial_of
from tests.nn.networks import ENCODER, NETWORKS, WARPED, trainer_of
from tests.nn.pretend_cuda import Generator, pretend_cuda
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.execution.doctor import device as doctor
from writerid_bench.methods import trainer as shared_trainer
from writerid_bench.methods.base import Fitting
from writerid_bench.methods.diffusion_encoder import crops, losses
from writerid_bench.methods.diffusion_encoder.generator import GeneratorTrainer
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.probe.method import Probe
from writerid_bench.nn import checkpoints, device
from writerid_bench.nn.backbone import Backbone

RAW = {"normalise": False, "handcrafted": ()}
VAE_BLOCKS = {"down": "DownEncoderBlock2D", "up": "UpDecoderBlock2D"}
EVERY_LOSS = DiffusionEncoder(**ENCODER | WARPED | RAW)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return load_dataset(Synthetic(writers=4, pages=3, words=8), tmp_path_factory.mktemp("images"))


@pytest.fixture
def gpu():
    with pretend_cuda() as log:
        yield log


def stalls_in_steady_steps(trainer, gpu):
    """Lists all that stalls the GPU from the start of an epoch's second step to its last's end."""
    starts, ends = [], []

    def step(*indices):
        starts.append(len(gpu.stalls))
        losses = trainer.plain_step(*indices)
        ends.append(len(gpu.stalls))
        return losses

    trainer.train_epoch(0, step)
    assert len(starts) > 2
    return gpu.stalls[starts[1] : ends[-1]]


def small_steps(method):
    return method.model_copy(update={"batch_size": 8})


@NETWORKS
def test_a_network_fits_resumes_scores_and_embeds(method, dataset, gpu):
    epochs = []
    trial = trial_of(method, dataset, on_epoch=lambda epoch: epochs.append(deepcopy(epoch)))
    whole = trial.fit()
    resumed = replace(trial, checkpoints={0: epochs[0].checkpoint}).fit()
    assert resumed.notes.curves == whole.notes.curves

    batch = trial.parts.batch(trial.fold.test)
    for apply in (method.score, method.embed):
        gpu.on_gpu.clear()
        there = apply(resumed.model, batch)
        assert "conv2d" in gpu.on_gpu
        assert "host conv2d" not in gpu.stalls
        with device.use_gpu(False):
            np.testing.assert_allclose(there, apply(resumed.model, batch), atol=1e-3)
        gpu.stalls.clear()


@NETWORKS
def test_a_steady_training_step_never_touches_the_host(method, dataset, gpu):
    assert stalls_in_steady_steps(trainer_of(small_steps(method), dataset), gpu) == []


@NETWORKS
def test_data_that_does_not_fit_is_copied_batch_by_batch(method, dataset, gpu, monkeypatch):
    monkeypatch.setattr(device, "resident_bytes", lambda _: 0)
    assert "copy" in stalls_in_steady_steps(trainer_of(small_steps(method), dataset), gpu)


def test_latents_and_generated_images_stay_on_the_gpu(dataset, gpu, tmp_path):
    blocks = {f"{way}_block_types": [kind] * 3 for way, kind in VAE_BLOCKS.items()}
    AutoencoderKL(block_out_channels=[8] * 3, norm_num_groups=4, **blocks).save_pretrained(tmp_path)
    files = {"vae": next(tmp_path.glob("*.safetensors")), "vae_config": tmp_path / "config.json"}
    method = DiffusionEncoder(**ENCODER | RAW | {"generated": 0.5, "batch_size": 8})
    train = trainer_of(EVERY_LOSS, dataset).fitting.train
    shared = method.fold_stage().run(files, train, 0)
    trainer = method.trainer(Fitting(train, shared=shared, files=files))
    trainer.run()
    assert len(trainer.data) > len(train.batch)
    assert "host conv2d" not in gpu.stalls
    assert stalls_in_steady_steps(trainer, gpu) == []


def test_the_generator_s_and_the_unlabelled_steps_never_touch_the_host(dataset, gpu):
    method = DiffusionEncoder(**ENCODER | RAW | {"unlabelled": True, "batch_size": 8})
    train = trainer_of(method, dataset).fitting.train
    assert not stalls_in_steady_steps(method.trainer(Fitting(train, unlabelled=train.batch)), gpu)
    codes = torch.randn(len(train.batch), 4, 8, 8)
    assert not stalls_in_steady_steps(
        GeneratorTrainer(Fitting(train), codes, train.texts, 3, 8), gpu
    )


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
def test_a_probe_describes_tiles_in_batches_as_the_cpu_does(backbone, dataset, gpu):
    (stage,) = Probe(copies=0, backbone=backbone, pretrained=False).image_stages()
    batch = batch_of(list(dataset.images)[:12])
    (there,) = stage.run({}, batch).values()
    assert "host conv2d" not in gpu.stalls
    with device.use_gpu(False):
        (here,) = stage.run({}, batch).values()
    torch.testing.assert_close(there, here, atol=0.01, rtol=0.002)


@NETWORKS
def test_doctor_compares_a_network_with_the_cpu(method, dataset, gpu):
    method = method.model_copy(update={"epochs": 3, "learning_rate": 2e-3})
    text, passed = doctor._check_training(method, trainer_of(method, dataset).fitting.train)
    assert passed, text
    assert "differ from the CPU's by 0.00%" in text
    assert "host conv2d" in gpu.stalls


def test_doctor_fails_a_gpu_that_computes_something_else(dataset, gpu, monkeypatch):
    probe = Probe(backbone="test_resnet", pretrained=False, normalise=False)
    batch, maps = batch_of(list(dataset.images)[:4]), Backbone.forward
    assert doctor._check_features(probe, batch)[1]
    monkeypatch.setattr(Backbone, "forward", lambda self, ink: maps(self, ink * (1 + ink.is_cuda)))
    assert not doctor._check_features(probe, batch)[1]


PLANTED_ERRORS = {
    "a tensor on the host": (crops, "_sides", lambda _: torch.ones(2), "same device"),
    "a network on the host": (shared_trainer, "to_device", lambda each: each, "same device"),
    "the host's generator": (torch, "Generator", lambda _: Generator("cpu"), "a generator"),
    "a GPU's indices on the host": (
        losses,
        "one_hot",
        lambda writers, count: torch.eye(count)[writers].to(writers.device),
        "same device",
    ),
    "an array from the GPU": (
        checkpoints,
        "to_arrays",
        lambda tensors: {name: each.numpy() for name, each in tensors.items()},
        "to numpy",
    ),
}


@pytest.mark.parametrize("bug", PLANTED_ERRORS)
def test_a_planted_device_error_is_noticed(bug, dataset, gpu):
    *planted, message = PLANTED_ERRORS[bug]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*planted)
        with pytest.raises((RuntimeError, TypeError), match=message):
            trainer_of(EVERY_LOSS, dataset).run()


PLANTED_STALLS = {
    "copy": lambda images: torch.ones(2).to(images.device),
    "copy in tensor": lambda images: torch.tensor([1, 1], device=images.device),
    "copy in __getitem__": lambda images: images[torch.tensor([0])].sum() * 0 + 1,
    "read aten._local_scalar_dense.default": lambda images: 1 + 0 * images.max().item(),
    "read aten.index.Tensor": lambda images: 1 + 0 * images[images > 0].sum(),
}


@pytest.mark.parametrize("stall", PLANTED_STALLS)
def test_a_planted_copy_and_a_planted_read_are_noticed(stall, dataset, gpu, monkeypatch):
    sides, one = crops._sides, PLANTED_STALLS[stall]
    monkeypatch.setattr(crops, "_sides", lambda images: sides(images) * one(images))
    method = small_steps(EVERY_LOSS.model_copy(update={"diffusion_weight": 0}))
    assert stall in stalls_in_steady_steps(trainer_of(method, dataset), gpu)
