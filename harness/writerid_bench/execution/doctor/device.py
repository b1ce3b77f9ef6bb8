"""Checking that one device trains each network, agrees with the CPU, and reaches the other GPUs."""

import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from writerid_bench.arrays import Matrix
from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.execution.doctor.findings import Finding, failure
from writerid_bench.methods.base import Batch, Fitting, Labelled
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.word_networks.methods import FragNet, GrRnn, WordMethod
from writerid_bench.nn.device import use_gpu, visible_device
from writerid_bench.nn.precision import MixedPrecision

TOLERANCE = 0.05
"""The most that a GPU's outputs may differ from the CPU's, relative to the outputs' spread."""
COMPARED_SAMPLES = 4
DATA = {
    "cuda": Synthetic(writers=8, pages=2, words=10),
    "cpu": Synthetic(writers=2, pages=2, words=2),
}
"""A GPU's words fill each network's batches exactly, since every new shape takes it seconds."""
EPOCHS = {"cuda": 8, "cpu": 2}
FRAGNET_CHANNELS = {"cuda": 64, "cpu": 8}
"""A step of the whole FragNet takes a CPU core half a minute."""

REDUCED_BYTES = 2**25
ALL_REDUCE_LIMIT = timedelta(seconds=20)

type Network = DiffusionEncoder | WordMethod


def device_name() -> str:
    """Return the name and memory of the visible device."""
    if visible_device().type == "cpu":
        return "CPU"
    return f"{torch.cuda.get_device_name()}, {torch.cuda.mem_get_info()[1] / 2**30:.0f} GB"


def check_networks() -> Iterator[Finding]:
    """Run each network on the visible device, from random weights, on synthetic words."""
    kind = visible_device().type
    # The images are raw and have no handcrafted features, since no GPU takes part in those.
    encoder = DiffusionEncoder(
        pretrained=False, normalise=False, handcrafted=(), epochs=EPOCHS[kind]
    )
    fragnet = FragNet(epochs=EPOCHS[kind], channels=FRAGNET_CHANNELS[kind])
    probe = Probe(pretrained=False, normalise=False, precision="float32")
    with tempfile.TemporaryDirectory() as scratch:
        dataset = load_dataset(DATA[kind], Path(scratch))
        writers = np.unique([each.writer for each in dataset.samples], return_inverse=True)[1]
        train = Labelled(Batch(dataset.images), writers, [""] * len(writers))
        for method in (encoder, fragnet, GrRnn(epochs=EPOCHS[kind]), probe):
            start = time.perf_counter()
            try:
                if isinstance(method, Probe):
                    text, passed = _check_features(method, train.batch)
                else:
                    text, passed = _check_training(method, train)
            except Exception as error:
                yield failure(method.name, error)
            else:
                text += f" The check took {time.perf_counter() - start:.1f} s."
                yield Finding(method.name, text, "ok" if passed else "FAILED")


def _check_training(method: Network, train: Labelled) -> tuple[str, bool]:
    trainer = method.trainer(Fitting(train))
    step, losses, seconds = trainer.step_function(), [], []
    for epoch in range(trainer.epochs):
        start = time.perf_counter()
        losses.append(trainer.train_epoch(epoch, step)["loss"])
        seconds.append(time.perf_counter() - start)
    width = f" with {method.channels} channels" if isinstance(method, WordMethod) else ""
    text = f"trains on {len(train.batch) / min(seconds):,.0f} images/s{width}."
    if trainer.device.type == "cpu":
        return text, True

    # The falling loss vouches for bfloat16, whose rounding would hide a small fault here.
    for module in trainer.networks.modules():
        if isinstance(module, MixedPrecision):
            module.use_bf16 = False
    with torch.backends.cudnn.flags(enabled=torch.backends.cudnn.enabled, allow_tf32=False):
        trainer.finish_epoch(last=True)
        on_gpu = trainer.logits(few := _few(train.batch)).numpy()
    trainer.networks.cpu()
    agreement, agrees = _compared(on_gpu, trainer.logits(few).numpy())
    text += f" The loss went from {losses[0]:.2f} to {losses[-1]:.2f}. {agreement}"
    return text, agrees and losses[-1] < losses[0]


def _check_features(probe: Probe, batch: Batch) -> tuple[str, bool]:
    def features(batch: Batch) -> Matrix:
        (stage,) = probe.image_stages()
        (rows,) = stage.run({}, batch).values()
        return rows.astype(np.float32)

    on_device = features(few := _few(batch))
    seconds = min(_seconds(lambda: features(batch)) for _ in range(2))
    text = f"describes {len(batch) / seconds:,.0f} images/s."
    if visible_device().type == "cpu":
        return text, bool(np.isfinite(on_device).all())
    with use_gpu(False):
        agreement, agrees = _compared(on_device, features(few))
    return f"{text} {agreement}", agrees


def _few(batch: Batch) -> Batch:
    return batch.take(np.linspace(0, len(batch) - 1, COMPARED_SAMPLES).astype(int))


def _compared(on_gpu: Matrix, on_cpu: Matrix) -> tuple[str, bool]:
    difference = np.linalg.norm(on_gpu - on_cpu) / np.linalg.norm(on_cpu - on_cpu.mean())
    return f"Its outputs differ from the CPU's by {difference:.2%}.", bool(difference <= TOLERANCE)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def check_all_reduce(rendezvous: str, rank: int, size: int) -> Finding:
    """Sum a tensor over `size` processes, which must all call this with the same `rendezvous`."""
    device = visible_device()
    backend = distributed.get_default_backend_for_device(device)

    def sums_rightly() -> bool:
        values = torch.full((REDUCED_BYTES // 4,), rank + 1.0, device=device)
        distributed.all_reduce(values)
        return bool((values == size * (size + 1) / 2).all())

    try:
        distributed.init_process_group(backend, rendezvous, ALL_REDUCE_LIMIT, size, rank)
        if not sums_rightly():
            return Finding("all-reduce", f"{backend} gave a wrong sum.", "FAILED")
        rate = REDUCED_BYTES / 2**30 / _seconds(sums_rightly)
        distributed.destroy_process_group()
    except Exception as error:
        return failure("all-reduce", error)
    return Finding("all-reduce", f"{backend} sums {rate:.1f} GB/s over {size} processes.")
