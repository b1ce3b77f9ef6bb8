"""Networks and optimisers as named arrays, which is how models and checkpoints are kept."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim import Optimizer

from writerid_bench.arrays import Arrays


def to_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}


def to_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def moments_of(optimiser: Optimizer) -> Arrays:
    state = optimiser.state_dict()["state"]
    return to_arrays({f"{i}.{name}": state[i][name] for i in state for name in state[i]})


def restore_moments(optimiser: Optimizer, arrays: Arrays) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in to_tensors(arrays).items():
        number, name = key.split(".")
        state.setdefault(int(number), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    # The fused kernel walks a parameter and its moments in memory order, so those must agree.
    for parameter, moments in optimiser.state.items():
        for name in ("exp_avg", "exp_avg_sq"):
            moments[name] = torch.empty_like(parameter).copy_(moments[name])
