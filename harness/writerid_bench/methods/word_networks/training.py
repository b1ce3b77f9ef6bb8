"""Training a network on frames, each word at a random place in its own."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from writerid_bench.arrays import Arrays
from writerid_bench.methods.base import Batch, Fitting
from writerid_bench.methods.word_networks.frames import frames_of, moved, stacked
from writerid_bench.methods.word_networks.methods import WordParameters
from writerid_bench.methods.word_networks.networks import WordNetwork
from writerid_bench.nn import checkpoints, distributed
from writerid_bench.nn.device import DeviceTensor, to_device, visible_device
from writerid_bench.nn.trainer import Losses, Trainer


class WordTrainer(Trainer[Tensor]):
    DIVERGED = 100
    """GR-RNN sums its states, so among few writers it starts at over ten times a guess's loss."""

    def __init__(
        self, build: Callable[[int], WordNetwork], params: WordParameters, fitting: Fitting
    ) -> None:
        if params.batch_size < (gpus := distributed.world_size()):
            raise ValueError(f"{gpus} GPUs need a batch_size of {gpus} or more")
        samples, ink, self._room = stacked(frames_of(fitting.train.batch, params))
        self._ink = DeviceTensor(ink, visible_device())
        self._writers = torch.tensor(fitting.train.writers)[samples]
        torch.manual_seed(fitting.seed)
        self._params, self._network = params, to_device(build(int(self._writers.max()) + 1))
        optimiser = torch.optim.Adam(
            self._network.parameters(), weight_decay=params.weight_decay, fused=True
        )
        super().__init__(fitting, params.epochs, self._network, optimiser)

    def run(self) -> Arrays:
        self._train()
        return checkpoints.to_arrays(self._network.state_dict())

    def _plan(self, epoch: int, seed: int) -> Sequence[Tensor]:
        # The remainder is spread over the steps, so that none is too small to share in a team.
        count = len(self._writers)
        return torch.randperm(count).tensor_split(max(1, count // self._params.batch_size))

    def _own_losses(self, draws: Tensor) -> Losses:
        rows = distributed.shard(draws)
        shifts = (torch.rand(len(rows), 2) * (self._room[rows] + 1)).long()
        logits = self._network.classify(self._network(moved(self._ink[rows], shifts)))
        writers = self._writers[rows].repeat_interleave(logits.shape[1]).to(logits.device)
        smoothing = self._params.label_smoothing
        return {
            "loss": (1, cross_entropy(logits.flatten(0, 1), writers, label_smoothing=smoothing))
        }

    def _rate(self, done: float) -> float:
        schedule = self._params.schedule
        return self._params.learning_rate * schedule[max(at for at in schedule if at <= done)]

    def _logits(self, batch: Batch) -> Tensor:
        return self._network.logits(batch)
