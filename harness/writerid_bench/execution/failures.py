"""The kinds of failure that the scheduler or a worker treats in a way of their own."""

from writerid_bench.workspace.records import Failure


class MemoryFailure(Failure):
    """Ray killed a stage because its node was short of memory. It may succeed if it runs alone."""


class GpuMemoryFailure(Failure):
    """The work ran out of GPU memory. It may succeed with more of the GPU."""


class CudaFailure(Failure):
    """A CUDA error has left its process unable to use the GPU, so the worker must end."""
