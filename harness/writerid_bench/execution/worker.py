"""Holding a worker to its share, which Ray only counts."""

import os
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import cv2
import ray
from ray.exceptions import RayError
from threadpoolctl import threadpool_limits

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.data.image_store import ImageStore
from writerid_bench.execution.shipping import Packed, Reference, ShippedFile, local_path
from writerid_bench.imaging.warp import Warp
from writerid_bench.methods.base import Batch, Method, Stage
from writerid_bench.trials.fit import Fit, OnEpoch
from writerid_bench.trials.keys import Code
from writerid_bench.trials.provenance import hardware
from writerid_bench.trials.ranking import Scored
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.stages import merged
from writerid_bench.trials.trial_data import TrialData

Files = Mapping[str, Path | ShippedFile]
Timed = tuple[Arrays, float]
"""A stage's output, and its seconds."""


@lru_cache(maxsize=1)
def limit_threads(threads: int) -> None:
    """For the libraries that are loaded, and through the environment for those still to come."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)
    cv2.setNumThreads(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)


@contextmanager
def gpu_share(gpus: float) -> Iterator[None]:
    """Caps torch's allocator, and gives its cache back afterwards, since workers are reused."""
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        yield
        return
    import torch

    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(float(gpus))
    try:
        yield
    finally:
        torch.cuda.empty_cache()


@dataclass(frozen=True)
class Fault:
    """Why work came to nothing."""

    traceback: str
    retryable: bool = False
    """Whether a worker or node was lost, so that another try may succeed."""


@dataclass(frozen=True)
class PartsByReference:
    corpus: Reference
    described: Mapping[Warp, Sequence[tuple[str, Reference]]]
    """The title and output of each image stage."""

    def fetch(self) -> TrialData:
        described = {
            warp: merged((title, ray.get(output)) for title, output in stages)
            for warp, stages in self.described.items()
        }
        return TrialData(ray.get(self.corpus), described)


# Tune formats each order and report several times, for log lines that it then drops.
@dataclass(frozen=True, repr=False)
class Outcome:
    fit: Fit
    newly_fitted: bool
    tests: list[Scored]
    hardware: str


@dataclass(frozen=True, repr=False)
class TrialOrder:
    """All that a worker needs to run one trial."""

    key: str
    code: Code
    method: Packed[Method]
    parts: PartsByReference
    fold: Reference
    seed: int
    shared: list[Reference]
    files: Files
    warps: list[Warp]
    fit: "Reference | None"
    """A stored fit, which leaves only the scoring to do."""
    source: "Reference | None"
    checkpoints: Mapping[int, Reference]
    cpus: int
    gpus: float
    workers: int

    def __deepcopy__(self, memo: object) -> Self:
        """Tune copies each trial's configuration several times."""
        return self

    def run(self, on_epoch: OnEpoch) -> Outcome:
        limit_threads(self.cpus)
        with gpu_share(self.gpus), self.method.unpacked() as method:
            run = TrialRunner(
                method=method,
                parts=self.parts.fetch(),
                fold=ray.get(self.fold),
                seed=self.seed,
                shared=ray.get(self.shared),
                files=_paths(self.files),
                source=ray.get(self.source) if self.source else {},
                checkpoints={fit: ray.get(each) for fit, each in self.checkpoints.items()},
                on_epoch=on_epoch,
            )
            fit = Fit.from_arrays(ray.get(self.fit)) if self.fit else run.fit()
            tests = [run.test(fit, warp) for warp in self.warps]
        return Outcome(fit, not self.fit, tests, hardware(self.cpus, self.workers))


def attempt[Done](code: Code, work: Callable[..., Done], *arguments: object) -> Done | Fault:
    """A failure comes back as a value, and the worker lives on to take other work."""
    if not code.is_current:
        # The node has joined, or the code has been edited, since the run began.
        node = f"{ray.util.get_node_ip_address()} ({socket.gethostname()})"
        return Fault(f"The node {node} has other code than this run started with.")
    try:
        return work(*arguments)
    except Exception as error:
        return Fault(_traceback(), retryable=isinstance(error, RayError))
    except BaseException as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith("ray."):
            # This is how Ray ends a pruned trial, or a worker.
            raise
        return Fault(f"{_traceback()}The method raised {error!r}, as if to end the program.")


def announced_attempt[Done](
    code: Code, work: Callable[..., Done], *arguments: object
) -> Iterator[Done | Fault | None]:
    """Gives None as it starts, so that the driver can time it, and then the attempt's result."""
    yield None
    yield attempt(code, work, *arguments)


def _traceback() -> str:
    """As text that can be stored, even if it quotes a file name that is not Unicode."""
    return traceback.format_exc().encode(errors="backslashreplace").decode()


def run_image_stage(stage: Packed[Stage], files: Files, images: ImageStore, warp: Warp) -> Timed:
    return _run_stage(stage, files, Batch(images, warps=[warp]))


def run_fold_stage(
    stage: Packed[Stage], files: Files, parts: PartsByReference, rows: Indices, seed: int
) -> Timed:
    return _run_stage(stage, files, parts.fetch().batch(rows, list(parts.described)), seed)


def _run_stage(stage: Packed[Stage], files: Files, batch: Batch, *seed: int) -> Timed:
    limit_threads(1)
    with stage.unpacked() as unpacked:
        start = time.perf_counter()
        return unpacked.run(_paths(files), batch, *seed), time.perf_counter() - start


def _paths(files: Files) -> dict[str, Path]:
    return {name: local_path(file) for name, file in files.items()}
