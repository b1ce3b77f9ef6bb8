"""Where a network computes."""

import math
from typing import Any

import torch
from torch import Tensor, nn

RESIDENT_SHARE = 0.25


def visible_device() -> torch.device:
    """A trial sees a GPU only if it was given one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_device[Network: nn.Module](network: Network) -> Network:
    network.to(visible_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


class DeviceTensor:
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


class MixedPrecision(nn.Module):
    """A trained network's precision, saved with its weights.

    `auto` is decided where training starts. A checkpoint or a model that is loaded on another
    device brings that decision with it.
    """

    def __init__(self, precision: str, network: nn.Module) -> None:
        super().__init__()
        self.lowered = _suits_device(network) if precision == "auto" else precision == "bfloat16"
        self.register_load_state_dict_pre_hook(_keep_if_not_saved)  # type: ignore[no-untyped-call]

    def autocast(self, inputs: Tensor) -> torch.autocast:
        return torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.lowered)

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.lowered], dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        self.lowered = bool(state)


def bfloat16_suits_cpu(network: nn.Module) -> bool:
    """Bfloat16 pays only with native instructions, and hardly at all with grouped convolutions."""
    grouped = any(isinstance(each, nn.Conv2d) and each.groups > 1 for each in network.modules())
    return cpu_has_bfloat16() and not grouped


def cpu_has_bfloat16() -> bool:
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return in_use and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _suits_device(network: nn.Module) -> bool:
    if visible_device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bfloat16_suits_cpu(network)


def _keep_if_not_saved(module: MixedPrecision, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """Models from version 0.1.0 hold no precision."""
    state.setdefault(f"{prefix}_extra_state", module.get_extra_state())
