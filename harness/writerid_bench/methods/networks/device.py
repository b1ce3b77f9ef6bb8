"""Where a network computes."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

RESIDENT_SHARE = 0.25

Network = TypeVar("Network", bound=nn.Module)


def visible_device() -> torch.device:
    """A trial sees a GPU only if it was given one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def placed(network: Network) -> Network:
    network.to(visible_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


class Resident:
    """Rows that live on the device, unless they would crowd it: then each batch is sent over."""

    def __init__(self, rows: Tensor, device: torch.device) -> None:
        self._device = device
        self.home = device if rows.nbytes <= room_on(device) else torch.device("cpu")
        self._rows = rows.to(self.home)

    def __getitem__(self, rows: Tensor) -> Tensor:
        return self._rows[rows.to(self.home)].to(self._device)


def room_on(device: torch.device) -> float:
    """In bytes."""
    return RESIDENT_SHARE * torch.cuda.mem_get_info()[0] if device.type == "cuda" else math.inf
