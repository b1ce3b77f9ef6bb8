"""What runs in a worker: one stage or trial, held to the CPUs and GPUs that it has reserved."""

import os
import re
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import cv2
import ray
from ray.exceptions import RayError
from threadpoolctl import ThreadpoolController

from writerid_bench.errors import RunError
from writerid_bench.execution.failures import CudaFailure, GpuMemoryFailure
from writerid_bench.execution.shipping import Packed
from writerid_bench.trials.keys import Code
from writerid_bench.trials.tasks import StageOutput
from writerid_bench.workspace.records import Failure

if TYPE_CHECKING:
    from writerid_bench.execution.resources import TrialResources

OUT_OF_GPU_MEMORY = re.compile(r"CUDA (error: )?out of memory|CU\w+_STATUS_ALLOC_FAILED")
CUDA_ERROR = re.compile(r"AcceleratorError|(CUDA|CUDA driver|cuDNN|NCCL) error|CU\w+_STATUS_")


# Tune formats each trial's configuration several times, for log lines that it then drops.
@dataclass(frozen=True, repr=False)
class WorkerCall:
    """A stage or trial as it is sent to a worker."""

    code: Code
    """The code that the run started with, which the worker must have too."""
    resources: "TrialResources"
    work: Packed[Callable[..., Any]]
    """A function of `trials/tasks.py`, with its inputs bound."""

    def __deepcopy__(self, memo: object) -> Self:
        """Tune copies each trial's configuration several times."""
        return self

    def warm_up(self) -> None:
        """Import torch for GPU work, so that a new worker's start does not count as running."""
        if self.resources.gpus:
            import_module("torch")

    def run(self, **options: object) -> Any:
        """Do the work, and return its result or a `Failure`, so that the worker lives on."""
        if not self.code.is_current:
            # The node has joined, or the code has been edited, since the run began.
            return Failure(traceback=f"{_this_node()} has other code than this run started with.")
        try:
            _limit_threads(self.resources.cpus)
            with reserved_gpu(self.resources.gpus), self.work.unpacked() as work:
                return work(**options)
        except Exception as error:
            return self._failure(error)
        except BaseException as error:
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith("ray."):
                # This is how Ray ends a pruned trial, or a worker.
                raise
            reason = f"The method raised {error!r}, as if to end the program."
            return Failure(traceback=_traceback() + reason)

    def gpu_memory(self) -> float:
        """After `run`, return the fraction of a GPU that such work needs, or 0 if unknown."""
        if not self.resources.gpus:
            return 0
        from writerid_bench.nn.device import needed_fraction

        return needed_fraction()

    def _failure(self, error: Exception) -> Failure:
        text = _traceback()
        if self.resources.gpus and OUT_OF_GPU_MEMORY.search(text):
            return GpuMemoryFailure(
                traceback=f"{text}The GPU ran out of memory, with {self.resources.gpus:g} of it "
                "reserved. Raise resources.gpus_per_trial, or lower the method's batch_size."
            )
        if self.resources.gpus and (found := CUDA_ERROR.search(text)):
            # Torch ends its message with advice on debugging, and the last line is the one shown.
            cause = text[found.start() :].partition("\n")[0]
            return CudaFailure(traceback=f"{text}{_this_node()} had a GPU error: {cause}")
        return Failure(traceback=text, retryable=isinstance(error, RayError))


def stage_task(call: WorkerCall) -> Iterator[StageOutput | Failure | None]:
    """Yield None on starting, so that the scheduler can time the stage, and then its result."""
    call.warm_up()
    yield None
    yield call.run()


@contextmanager
def reserved_gpu(gpus: float) -> Iterator[None]:
    """Hold the block to the fraction of a GPU that it has reserved, which Ray only counts.

    Work without a GPU sees none. Its worker has never had one: a worker for trials keeps its
    resources for life, and a GPU stage has a process of its own. Raises RunError if the work holds
    a GPU that CUDA cannot use.
    """
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        # Torch reads that variable only once. Importing it here would slow classical methods.
        device = sys.modules.get("writerid_bench.nn.device")
        with device.use_gpu(False) if device else nullcontext():
            yield
        return
    import torch

    from writerid_bench.nn.device import gpu_problem

    if problem := gpu_problem():
        raise RunError(f"{_this_node()} cannot use its GPU. {' '.join(problem.split())}")
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
    if torch.cuda.is_available():
        torch.cuda.set_per_process_memory_fraction(float(gpus))
    try:
        yield
    finally:
        # The worker is reused, and other workers may share the GPU.
        torch.cuda.empty_cache()


def _limit_threads(threads: int) -> None:
    # OpenMP keeps its limit for each thread, and each trial has a new thread.
    _limit_process(threads).limit(limits=threads)


@lru_cache(maxsize=1)
def _limit_process(threads: int) -> ThreadpoolController:
    """Limit the libraries that are loaded, and through the environment those still to come."""
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    cv2.setNumThreads(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    return ThreadpoolController()


def _this_node() -> str:
    return f"The node {ray.util.get_node_ip_address()} ({socket.gethostname()})"


def _traceback() -> str:
    """The current traceback as text that can be stored, even if it quotes undecodable bytes."""
    return traceback.format_exc().encode(errors="backslashreplace").decode()
