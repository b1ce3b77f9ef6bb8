"""Choosing between the CPU and a GPU, and putting networks and data there."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

RESIDENT_FRACTION = 0.25
"""A tensor of training data stays on the GPU if it takes at most this much of its free memory."""
HEADROOM, CONTEXT_BYTES = 1.5, 2**30
"""A process needs this many times the peak of torch's allocator, and these bytes for CUDA."""

_gpu_allowed = ContextVar("gpu_allowed", default=True)


@contextmanager
def use_gpu(allowed: bool) -> Iterator[None]:
    """Within this block, let networks use a GPU that torch sees, or keep them on the CPU.

    Hiding a GPU through the environment has no effect on a process that has already started CUDA.
    """
    token = _gpu_allowed.set(allowed)
    try:
        yield
    finally:
        _gpu_allowed.reset(token)


def visible_device() -> torch.device:
    """Return the device that networks compute on: the current GPU if one may be used."""
    return torch.device("cuda" if _gpu_allowed.get() and torch.cuda.is_available() else "cpu")


def gpu_problem() -> str | None:
    """Say why torch cannot compute on this machine's GPUs and how to mend that, or return None.

    This starts CUDA but allocates nothing. Tests on Ray's logical GPUs, which are only a count,
    set WRITERID_PRETEND_GPUS=1 to pass it.
    """
    if os.environ.get("WRITERID_PRETEND_GPUS") == "1":
        return None
    cure = "or set gpus_per_trial: 0 to use only CPUs."
    if not torch.version.cuda:
        return f"torch {torch.__version__} was built without CUDA. Install a CUDA build, {cure}"
    build = f"torch {torch.__version__}, built for CUDA {torch.version.cuda},"
    with warnings.catch_warnings(record=True) as reasons:
        warnings.simplefilter("always")
        try:
            torch.cuda.init()
        except RuntimeError as error:
            # CUDA's own message gives the driver's version.
            reason = " ".join([*(str(each.message) for each in reasons), str(error)])
            return (
                f"{build} cannot start CUDA: {reason}\nInstall an NVIDIA driver for that version "
                f"of CUDA, or a build of torch for this driver, {cure}"
            )
    oldest = min(int(name.split("_")[1].rstrip("af")) for name in torch.cuda.get_arch_list())
    for index in range(torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        if 10 * major + minor < oldest:
            return (
                f"{build} needs compute capability {oldest / 10}, and the "
                f"{torch.cuda.get_device_name(index)} has {major}.{minor}. Install a build of "
                f"torch that supports this card, {cure}"
            )
    return None


def to_device[Network: nn.Module](network: Network) -> Network:
    """Move a network to the visible device, in the channels-last layout, and return it."""
    network.to(visible_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def send_together(tensors: Sequence[Tensor], device: torch.device) -> Sequence[Tensor]:
    """Copy many small tensors to a device in one transfer. They may differ in length."""
    return torch.split(torch.cat(list(tensors)).to(device), [len(each) for each in tensors])


class DeviceTensor:
    """Training data that is indexed by row, and whose rows come out on the given device.

    The data is stored on that device if it fits. Otherwise it stays in the computer's memory,
    and each batch is copied over.
    """

    def __init__(self, rows: Tensor, device: torch.device) -> None:
        self._device = device
        self.stored_on = device if rows.nbytes <= resident_bytes(device) else torch.device("cpu")
        self._rows = rows.to(self.stored_on)

    def __getitem__(self, rows: Tensor) -> Tensor:
        return self._rows[rows.to(self.stored_on)].to(self._device)


def resident_bytes(device: torch.device) -> float:
    """Return the size of the largest tensor of training data that may be stored on a device.

    A trial that holds a fraction of a GPU counts only what is left of that fraction.
    """
    if device.type != "cuda":
        return math.inf
    free, total = torch.cuda.mem_get_info()
    allowed = torch.cuda.get_per_process_memory_fraction() * total - torch.cuda.memory_allocated()
    return RESIDENT_FRACTION * min(free, allowed)


def needed_fraction() -> float:
    """Return the fraction of its GPU that this process needs, judging by its peak so far.

    It is 0 if torch has allocated nothing there, since another library may have.
    """
    if not (peak := torch.cuda.max_memory_reserved()):
        return 0
    return (HEADROOM * peak + CONTEXT_BYTES) / torch.cuda.mem_get_info()[1]
