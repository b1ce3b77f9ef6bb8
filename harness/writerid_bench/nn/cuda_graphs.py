"""Replaying a training step as a CUDA graph, so that the GPU does not wait for Python.

A step of a small network is over a thousand short kernels, and launching them takes several times
as long as running them. A graph launches them all with one call.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch
from torch import Generator, Tensor

WARM_UP_STEPS = 3
"""The steps of each shape that run plainly, while torch allocates state and chooses kernels."""

type Shapes = tuple[torch.Size, ...]


class GraphedStep[Output]:
    """Calls `step(*inputs)` on a GPU, by replaying one graph for each shape of the inputs.

    The step must take everything that varies from its inputs or from tensors that are changed in
    place. Its output is valid until the next call. A step that waits for the GPU, as it does when
    data is copied over batch by batch, cannot be captured and keeps running plainly.
    """

    def __init__(self, step: Callable[..., Output], generators: Sequence[Generator]) -> None:
        self._step, self._generators = step, generators
        self._stream = _side_stream(torch.cuda.current_device())
        self._pool = torch.cuda.graph_pool_handle()
        self._plain_runs = Counter[Shapes]()
        self._graphs: dict[Shapes, tuple[torch.cuda.CUDAGraph, list[Tensor], Output]] = {}
        self._failed: set[Shapes] = set()
        self.waits: dict[Shapes, int] = {}
        """How often the last warm-up step of each shape waited for the GPU."""

    def __call__(self, *inputs: Tensor) -> Output:
        shapes = tuple(each.shape for each in inputs)
        if self._plain_runs[shapes] < WARM_UP_STEPS:
            self._plain_runs[shapes] += 1
            with self._on_own_stream(), _recorded_waits() as waits:
                output = self._step(*inputs)
            self.waits[shapes] = len(waits)
            return output
        if shapes not in self._graphs and shapes not in self._failed and not self.waits[shapes]:
            try:
                with self._on_own_stream():
                    self._graphs[shapes] = self._capture([each.clone() for each in inputs])
            except RuntimeError as error:
                # Capturing computes nothing, so the step can still be taken.
                warnings.warn(f"Training goes on without a CUDA graph: {error}", stacklevel=1)
                self._failed.add(shapes)
        if shapes not in self._graphs:
            with self._on_own_stream():
                return self._step(*inputs)
        graph, slots, output = self._graphs[shapes]
        for slot, given in zip(slots, inputs, strict=True):
            slot.copy_(given)
        graph.replay()
        return output

    def _capture(self, slots: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Output]:
        graph = torch.cuda.CUDAGraph()
        # Later versions of torch find the generators themselves, and warn of this call.
        for generator in self._generators if torch.__version__ < "2.16" else ():
            graph.register_generator_state(generator)
        # Other threads of a worker may use CUDA meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            return graph, slots, self._step(*slots)

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """Autograd ties each parameter to a stream, and the default one cannot be captured."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream().wait_stream(self._stream)


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    """All fits share one stream, since cuBLAS keeps a workspace for each stream for good."""
    return torch.cuda.Stream(device)


@contextmanager
def _recorded_waits() -> Iterator[list[warnings.WarningMessage]]:
    """Give a list that ends up with one warning for each time the block waited for the GPU."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield caught
        finally:
            torch.cuda.set_sync_debug_mode(before)
    caught[:] = [each for each in caught if "called a synchronizing" in str(each.message)]
