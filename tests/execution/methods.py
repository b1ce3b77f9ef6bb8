"""Methods for the tests of scheduling. `OBSERVED` names the folder in which they leave notes."""

import os
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from writerid_bench.methods.base import Appetite, Method, Stage


def note(*words):
    with (Path(os.environ["OBSERVED"]) / "notes").open("a") as file:
        print(*words, os.getpid(), repr(os.environ.get("CUDA_VISIBLE_DEVICES")), file=file)


def describe(images, label, seconds):
    note(label)
    if label == "dies":
        os._exit(1)
    time.sleep(seconds)
    return {label: np.zeros((len(images), 1))}


def learn(batch, seed):
    return {"learnt": np.zeros(1)}


class Plain(Method):
    """Has an image stage if it has a `label`. Its fit raises the `error`, if there is one."""

    refit: bool = False
    number: int = 0
    label: str = ""
    stage_seconds: float = 0
    fit_seconds: float = 0
    gpu_stage: bool = False
    learns: bool = False
    error: str = ""

    def image_stages(self):
        arguments = {"label": self.label, "seconds": self.stage_seconds}
        return [Stage(describe, arguments, gpu=self.gpu_stage)] if self.label else []

    def fold_stage(self):
        return Stage(learn, {}) if self.learns else None

    def fit(self, fitting):
        note(f"fit-{self.name}")
        time.sleep(self.fit_seconds)
        if self.error:
            raise RuntimeError(self.error)
        return {"writers": np.unique(fitting.train.writers)}

    def score(self, model, batch):
        return np.zeros((len(batch), len(model["writers"])))


class OneGpu(Plain):
    appetite: ClassVar[Appetite] = Appetite(gpu=True)


class SeveralGpus(Plain):
    appetite: ClassVar[Appetite] = Appetite(gpu=True, several_gpus=True)
    batch_size: int = 32


class Measured(OneGpu):
    """Makes its worker find that it needs a tenth of the GPU, once."""

    def fit(self, fitting):
        import ray

        from writerid_bench.nn import device

        def a_tenth(real=device.needed_fraction):
            device.needed_fraction = real
            return 0.1

        device.needed_fraction = a_tenth
        note(ray.util.get_current_placement_group().bundle_specs[0]["GPU"])
        return super().fit(fitting)


def entry(kind="Plain", **parameters):
    return {"method": f"{__file__}:{kind}", **parameters}
