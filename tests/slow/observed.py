"""Methods that tell a test where they run, and wait for it. `OBSERVED` names the test's folder."""

import os
import time
from pathlib import Path
from typing import ClassVar

import ray
from pydantic import PrivateAttr, model_validator

from writerid_bench.methods.base import Appetite, Stage
from writerid_bench.methods.pen_and_paper import PenAndPaper


def note(log, *words):
    with (Path(os.environ["OBSERVED"]) / log).open("a") as file:
        print(*words, file=file)


class Gated(PenAndPaper):
    """Number 2 hangs for as long as the file `gate` exists."""

    refit: bool = False
    number: int = 0

    def fit(self, fitting):
        note("fits", self.number, fitting.train.batch.store.boxes.sum())
        if self.number == 2 and (gate := Path(os.environ["OBSERVED"]) / "gate").exists():
            note("held", os.getpid())
            while gate.exists():
                time.sleep(0.05)
        model = super().fit(fitting)
        return {**model, "offsets": model["offsets"] * (1 + self.number)}


def troubled(images, hangs):
    note("stages", os.getpid())
    time.sleep(3600 * hangs)
    raise ValueError("no description")


class Troubled(PenAndPaper):
    hangs: bool = False

    def image_stages(self):
        return [Stage(troubled, {"hangs": self.hangs})]


class GatedTeam(Gated):
    appetite: ClassVar[Appetite] = Appetite(gpu=True, several_gpus=True)


class Curved(PenAndPaper):
    """Its validation curve stays at `level`."""

    level: float = 0

    def fit(self, fitting):
        for epoch in range(1, 10) if fitting.validation else ():
            fitting.journal.epoch(epoch, 9, {"val_top1": self.level}, {})
            note("epochs", self.level, epoch)
        return super().fit(fitting)


class Short(PenAndPaper):
    """Takes far less time than a worker takes to start. It notes where its pixels lie."""

    refit: bool = False
    number: int = 0
    _pause: float = PrivateAttr()

    @model_validator(mode="after")
    def _decide_in_private(self):
        self._pause = 0.03
        return self

    def fit(self, fitting):
        image, owner = next(iter(fitting.train.batch)), None
        for line in Path("/proc/self/maps").read_text().splitlines():
            span, access, *_, name = line.split()
            start, end = (int(each, 16) for each in span.split("-"))
            owner = f"{access} {name}" if start <= image.ctypes.data < end else owner
        note("workers", os.getpid(), owner)
        time.sleep(self._pause)
        return super().fit(fitting)


class Slot(PenAndPaper):
    """Waits until four different GPUs and a classical trial have been seen at once."""

    appetite: ClassVar[Appetite] = Appetite(gpu=True)

    def fit(self, fitting):
        node = ray.get_runtime_context().get_node_id()
        note("slots", node, os.environ["CUDA_VISIBLE_DEVICES"])
        log = Path(os.environ["OBSERVED"]) / "slots"
        while len(set(log.read_text().splitlines())) < 5:
            time.sleep(0.05)
        return super().fit(fitting)


class Classical(PenAndPaper):
    def fit(self, fitting):
        note("slots", "no GPU", os.environ["CUDA_VISIBLE_DEVICES"])
        return super().fit(fitting)
