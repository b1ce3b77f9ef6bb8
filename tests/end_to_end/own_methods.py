"""Users' methods, sound and faulty, for test_own_methods.py. It writes their helpers."""

import enum
import functools
import os
import sys
import threading
from pathlib import Path

import helpers.extra
import numpy as np
from joblib import Parallel, delayed
from pydantic import PrivateAttr

from writerid_bench.methods.base import Stage
from writerid_bench.methods.pen_and_paper import PenAndPaper

sys.path.insert(0, str(Path(__file__).parent / "lib"))
LOCK = threading.Lock()


class Colour(enum.Enum):
    RED = "red"


@functools.cache
def number():
    import late

    return 10 * helpers.extra.N + late.N


def doubled(value):
    return 2 * value


def numbered(batch, seed):
    return {"number": np.array([number()])}


class Sound(PenAndPaper):
    refit: bool = False
    colour: Colour = Colour.RED

    def fold_stage(self):
        return Stage(numbered, {})

    def fit(self, fitting):
        with LOCK:
            (twice,) = Parallel(n_jobs=2)([delayed(doubled)(number())])
        values = {"trial": twice / 2, "stage": fitting.shared["number"][0]}
        fitting.journal.epoch(1, 1, values, {})
        return super().fit(fitting)


def faulty(images, fault):
    if fault == "stage exit":
        sys.exit(0)
    if fault == "stage death":
        os._exit(1)
    return {"x": np.full((len(images), len(images) if fault == "chunks" else 1), len(fault))}


class Faulty(PenAndPaper):
    fault: str
    _kept: object = PrivateAttr(None)

    def model_post_init(self, context):
        self._kept = LOCK if self.fault == "unpicklable" else None

    def image_stages(self):
        faults = {"clash": ["a", "bb"], "twice": ["a", "a"]}.get(self.fault, [self.fault])
        return [*super().image_stages(), *(Stage(faulty, {"fault": each}) for each in faults)]

    def fit(self, fitting):
        match self.fault:
            case "exit":
                sys.exit(0)
            case "curve":
                fitting.journal.epoch(1, 2, {"loss@1": 1}, {})
            case "checkpoint":
                fitting.journal.epoch(1, 2, {}, {"lock": LOCK})
            case "picture":
                fitting.journal.picture("a", np.zeros((0, 0), np.uint8))
        return super().fit(fitting)
