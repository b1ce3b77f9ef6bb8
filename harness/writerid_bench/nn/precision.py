"""Deciding whether a network computes in bfloat16, and keeping that decision with its weights."""

from typing import Any

import torch
from torch import Tensor, nn

from writerid_bench.nn.device import visible_device


class MixedPrecision(nn.Module):
    """A trained network's precision, saved with its weights.

    `auto` is decided where training starts. A checkpoint or a model that is loaded on another
    device brings that decision with it.
    """

    def __init__(self, precision: str, network: nn.Module) -> None:
        super().__init__()
        self.use_bf16 = _suits_device(network) if precision == "auto" else precision == "bfloat16"
        self.register_load_state_dict_pre_hook(_keep_if_not_saved)  # type: ignore[no-untyped-call]

    def autocast(self, inputs: Tensor) -> torch.autocast:
        """Return the context in which the network computes on these inputs' device."""
        # A CUDA graph must cast the weights anew at every replay, so nothing is cached.
        return torch.autocast(inputs.device.type, torch.bfloat16, self.use_bf16, False)

    def get_extra_state(self) -> Tensor:
        """Give torch the precision to save in a state dict."""
        return torch.tensor([self.use_bf16], dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        """Take the precision from a state dict that torch is loading."""
        self.use_bf16 = bool(state)


def bfloat16_suits_cpu(network: nn.Module) -> bool:
    """Return whether this CPU runs the network faster in bfloat16 than in float32.

    Bfloat16 pays only with native instructions, and hardly at all with grouped convolutions.
    """
    grouped = any(isinstance(each, nn.Conv2d) and each.groups > 1 for each in network.modules())
    return cpu_has_bfloat16() and not grouped


def cpu_has_bfloat16() -> bool:
    """Return whether torch uses native AVX-512 bfloat16 instructions on this CPU."""
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return in_use and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _suits_device(network: nn.Module) -> bool:
    if visible_device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bfloat16_suits_cpu(network)


def _keep_if_not_saved(module: MixedPrecision, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """Models from version 0.1.0 hold no precision."""
    state.setdefault(f"{prefix}_extra_state", module.get_extra_state())
