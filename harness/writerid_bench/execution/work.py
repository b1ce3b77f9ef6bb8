"""What runs in a worker. It imports no more than it needs, since each new worker pays for that."""

import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import cv2
import ray
from threadpoolctl import threadpool_limits

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.data.images import ImageStore
from writerid_bench.evaluation.fit import Fit, OnEpoch
from writerid_bench.evaluation.parts import Parts
from writerid_bench.evaluation.ranking import Ranking
from writerid_bench.evaluation.trial import Checkpoints, TrialRun
from writerid_bench.imaging.warp import Warp
from writerid_bench.methods.base import Batch, Method, Stage
from writerid_bench.results.cache import ArrayCache
from writerid_bench.results.provenance import hardware

Reference: TypeAlias = "ray.ObjectRef[Any]"
Done = TypeVar("Done")


@dataclass(frozen=True)
class PartsByReference:
    corpus: Reference
    described: Mapping[Warp, Sequence[Reference]]

    def fetch(self) -> Parts:
        described = {
            warp: {name: array for stage in ray.get(list(stages)) for name, array in stage.items()}
            for warp, stages in self.described.items()
        }
        return Parts(ray.get(self.corpus), described)


@dataclass(frozen=True)
class StoredCheckpoints(Checkpoints):
    cache: ArrayCache
    trial: str

    def get(self, fit: int) -> Arrays | None:
        return self.cache.get(f"{self.trial}-{fit}")

    def put(self, fit: int, arrays: Arrays) -> None:
        self.cache.put(f"{self.trial}-{fit}", arrays)

    def discard(self) -> None:
        for fit in range(2):
            self.cache.discard(f"{self.trial}-{fit}")


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    newly_fitted: bool
    tests: list[Ranking]
    hardware: str


@dataclass(frozen=True)
class TrialOrder:
    """All that a worker needs to run one trial."""

    key: str
    method: Method
    parts: PartsByReference
    fold: Reference
    seed: int
    shared: list[Reference]
    files: Mapping[str, Path]
    warps: list[Warp]
    fit: "Reference | None"
    """A stored fit, which leaves only the scoring to do."""
    source: "Reference | None"
    checkpoints: StoredCheckpoints
    cpus: int
    gpus: float

    def run(self, on_epoch: OnEpoch) -> Outcome:
        limit_threads(self.cpus)
        if not self.gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        run = TrialRun(
            method=self.method,
            parts=self.parts.fetch(),
            fold=ray.get(self.fold),
            seed=self.seed,
            shared=ray.get(self.shared),
            files=self.files,
            source=ray.get(self.source) if self.source else {},
            checkpoints=self.checkpoints,
            on_epoch=on_epoch,
        )
        fit = Fit.from_arrays(ray.get(self.fit)) if self.fit else run.fit()
        tests = [run.test(fit, warp) for warp in self.warps]
        return Outcome(fit, not self.fit, tests, hardware(self.cpus))


def attempt(work: Callable[..., Done], *arguments: object) -> Done | str:
    """A failure comes back as its traceback, and the worker lives on to take other work."""
    try:
        return work(*arguments)
    except Exception:
        return traceback.format_exc()


def run_image_stage(stage: Stage, images: ImageStore, warp: Warp) -> Arrays:
    limit_threads(1)
    return stage.function(Batch(images, warps=[warp]), **stage.arguments)


def run_fold_stage(stage: Stage, parts: PartsByReference, rows: Indices, seed: int) -> Arrays:
    limit_threads(1)
    batch = parts.fetch().batch(rows, list(parts.described))
    return stage.function(batch, seed, **stage.arguments)


@lru_cache(maxsize=1)
def limit_threads(threads: int) -> None:
    """For the libraries that are loaded, and through the environment for those still to come."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)
    cv2.setNumThreads(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
