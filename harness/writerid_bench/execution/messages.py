"""What workers send back to the scheduler."""

from dataclasses import dataclass

from writerid_bench.arrays import Arrays
from writerid_bench.trials.fit import Fit
from writerid_bench.trials.ranking import Scored
from writerid_bench.workspace.records import Failure


# Tune formats each report several times, for log lines that it then drops.
@dataclass(frozen=True, repr=False)
class TrialOutput:
    """A finished trial's fit, and its scores under each of the test warps that were pending."""

    fit: Fit
    newly_fitted: bool
    tests: list[Scored]
    hardware: str


@dataclass(frozen=True)
class StageOutput:
    """The arrays that a stage, or one chunk of an image stage, has computed."""

    arrays: Arrays
    seconds: float


class MemoryFailure(Failure):
    """Ray killed a stage because its node was short of memory. It may succeed if it runs alone."""


class GpuMemoryFailure(Failure):
    """The work ran out of GPU memory. It may succeed with more of the GPU."""


class CudaFailure(Failure):
    """A CUDA error has left its process unable to use the GPU, so the worker must end."""
