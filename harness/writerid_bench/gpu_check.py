"""Checking that each GPU of this machine computes what the CPU does.

Run it as `python -m writerid_bench.gpu_check`. It needs no data, no weights, and neither Ray nor
MLflow. It exits 1 if a check fails, and 2 if there is no usable GPU.
"""

import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from writerid_bench.arrays import Arrays
from writerid_bench.data.dataset import Dataset, load_dataset
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.methods.base import Batch, Fitting, Journal, Labelled, Method
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.probe.method import Probe
from writerid_bench.methods.word_networks.methods import FragNet, GrRnn
from writerid_bench.nn.device import gpu_problem, use_gpu

TOLERANCE = 0.05
"""The most that a GPU's scores may differ from the CPU's, relative to the scores' spread."""
COMPARED_SAMPLES = 32


@dataclass(frozen=True)
class Check:
    """What one method did when it was fitted on a GPU."""

    seconds: float
    difference: float
    """How far the model's scores on the GPU are from those on the CPU, relative to their spread."""
    losses: list[float]
    """The mean training loss of each epoch, if the method trains."""

    @property
    def passed(self) -> bool:
        """Whether the scores agree, and any training lowered the loss."""
        learnt = not self.losses or self.losses[-1] < self.losses[0]
        return learnt and self.difference <= TOLERANCE


class _LossJournal(Journal):
    def __init__(self) -> None:
        self.losses: list[float] = []

    def epoch(
        self, number: int, epochs: int, values: Mapping[str, float], checkpoint: Arrays
    ) -> None:
        self.losses.append(values["loss"])


def check_method(method: Method, dataset: Dataset) -> Check:
    """Fit a method on the current GPU, and score some samples with its model on both devices."""

    def described(rows: int) -> Batch:
        images = Batch(dataset.images.take(np.arange(rows)))
        outputs = [stage.run({}, images) for stage in method.image_stages()]
        return Batch(images.store, {name: each[name] for each in outputs for name in each})

    start, journal, samples = time.perf_counter(), _LossJournal(), dataset.samples
    writers = np.unique([sample.writer for sample in samples], return_inverse=True)[1]
    train = Labelled(described(len(samples)), writers, [each.text or "" for each in samples])
    model = method.fit(Fitting(train, journal=journal))
    on_gpu = method.score(model, described(COMPARED_SAMPLES))
    seconds = time.perf_counter() - start
    with use_gpu(False):
        on_cpu = method.score(model, described(COMPARED_SAMPLES))
    difference = np.linalg.norm(on_gpu - on_cpu) / np.linalg.norm(on_cpu - on_cpu.mean())
    return Check(seconds, float(difference), journal.losses)


def main() -> int:
    """Check every network on every GPU, print a line for each, and return the exit status."""
    if problem := gpu_problem():
        print(problem, file=sys.stderr)
        return 2
    methods = [
        DiffusionEncoder(pretrained=False, epochs=4, diffusion_weight=30, generated=0.2),
        FragNet(epochs=4),
        GrRnn(epochs=4),
        Probe(pretrained=False, precision="float32"),
    ]
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        dataset = load_dataset(Synthetic(writers=8, pages=4, words=16), Path(scratch))
        for index in range(torch.cuda.device_count()):
            print(f"GPU {index}: {torch.cuda.get_device_name(index)}, torch {torch.__version__}")
            for method in methods:
                with torch.cuda.device(index):
                    check = check_method(method, dataset)
                losses = " ".join(f"{loss:.2f}" for loss in check.losses)
                print(
                    f"  {method.name}: {'ok' if check.passed else 'FAILED'} in "
                    f"{check.seconds:.1f} s. Scores differ from the CPU's by "
                    f"{check.difference:.2%}." + (f" Loss by epoch: {losses}." if losses else ""),
                    flush=True,
                )
                passed &= check.passed
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
