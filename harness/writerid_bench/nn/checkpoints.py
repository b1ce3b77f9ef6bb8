"""Converting the state of networks and optimisers to and from the arrays of a checkpoint."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim import Optimizer

from writerid_bench.arrays import Arrays


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    """Return named tensors, on any device, as NumPy arrays."""
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}


def to_tensors(arrays: Arrays) -> dict[str, Tensor]:
    """Return copies of named arrays as tensors on the CPU."""
    return {name: torch.tensor(array) for name, array in arrays.items()}


def optimiser_state(optimiser: Optimizer) -> Arrays:
    """Return Adam's moments and step counts as named arrays."""
    state = optimiser.state_dict()["state"]
    return to_arrays({f"{i}.{name}": state[i][name] for i in state for name in state[i]})


def load_optimiser_state(optimiser: Optimizer, arrays: Arrays) -> None:
    """Restore what `optimiser_state` returned into an optimiser of the same parameters."""
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in to_tensors(arrays).items():
        number, name = key.split(".")
        state.setdefault(int(number), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # The fused kernel walks a parameter and its moments in memory order, so those must agree.
    for parameter, moments in optimiser.state.items():
        for name in ("exp_avg", "exp_avg_sq"):
            moments[name] = torch.empty_like(parameter).copy_(moments[name])
