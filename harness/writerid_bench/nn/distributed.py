"""Training one network in all the processes of `torch.distributed`, if there are several.

Each starts from the same weights and takes its part of every batch, so that `batch_size` and the
number of steps mean the same on any number of GPUs.
"""

import torch
from torch import Tensor, distributed, nn

from writerid_bench.keys import seed_of


def world_size() -> int:
    """Return how many processes train the network together."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def shard(rows: Tensor) -> Tensor:
    """Return this process's part of a batch."""
    return rows if world_size() == 1 else rows[distributed.get_rank() :: world_size()]


def seed_per_rank(seed: int) -> None:
    """Seed torch differently in each process, so that their crops and dropout differ."""
    if world_size() > 1:
        torch.manual_seed(seed_of(seed, distributed.get_rank()))


def average_gradients(network: nn.Module) -> None:
    """Replace each gradient by its mean over the processes, in one all-reduce."""
    if world_size() == 1:
        return
    gradients = [each.grad for each in network.parameters() if each.grad is not None]
    joined = torch.cat([gradient.reshape(-1) for gradient in gradients]) / world_size()
    distributed.all_reduce(joined)
    parts = joined.split([gradient.numel() for gradient in gradients])
    for gradient, part in zip(gradients, parts, strict=True):
        gradient.copy_(part.view(gradient.shape))
