"""Training FragNet and GR-RNN, with each word at a random position in its frame."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from writerid_bench.arrays import Arrays
from writerid_bench.methods.base import Batch, Fitting
from writerid_bench.methods.trainer import Losses, Trainer
from writerid_bench.methods.word_networks.frames import frames_of, moved, stacked
from writerid_bench.methods.word_networks.methods import WordParameters
from writerid_bench.methods.word_networks.networks import WordNetwork
from writerid_bench.nn import checkpoints, distributed
from writerid_bench.nn.device import DeviceTensor, visible_device


class WordTrainer(Trainer):
    """Trains FragNet or GR-RNN with Adam and a stepped learning rate."""

    DIVERGED = 100
    """GR-RNN sums its states, so among few writers it starts at over ten times a guess's loss."""

    def __init__(
        self, build: Callable[[int], WordNetwork], params: WordParameters, fitting: Fitting
    ) -> None:
        if params.batch_size < (gpus := distributed.world_size()):
            raise ValueError(f"{gpus} GPUs need a batch_size of {gpus} or more")
        samples, ink, room = stacked(frames_of(fitting.train.batch, params))
        device, writers = visible_device(), torch.tensor(fitting.train.writers)[samples]
        self._ink = DeviceTensor(ink, device)
        self._room, self._writers = room.to(device), writers.to(device)
        torch.manual_seed(fitting.seed)
        self._params, self._network = params, build(int(writers.max()) + 1)
        adam = torch.optim.Adam
        super().__init__(fitting, self._network, adam, params.epochs, params.weight_decay)

    def run(self) -> Arrays:
        """Train, and return the network's weights."""
        self.train()
        return checkpoints.to_arrays(self._network.state_dict())

    def plan_epoch(self, epoch: int, seed: int) -> list[tuple[Tensor]]:
        """Return the frames of each step, in random order."""
        # The remainder is spread over the steps, so that none is too small to divide among GPUs.
        count = len(self._writers)
        batches = torch.randperm(count).tensor_split(max(1, count // self._params.batch_size))
        return [(distributed.shard(batch),) for batch in batches]

    def step_losses(self, *inputs: Tensor) -> Losses:
        """Return the cross-entropy over all the parts of these frames, each shifted at random."""
        (rows,), smoothing = inputs, self._params.label_smoothing
        shifts = (torch.rand(len(rows), 2, device=self.device) * (self._room[rows] + 1)).long()
        logits = self._network.classify(self._network(moved(self._ink[rows], shifts)))
        writers = self._writers[rows, None].expand(logits.shape[:2]).flatten()
        loss = cross_entropy(logits.flatten(0, 1), writers, label_smoothing=smoothing)
        return {"loss": (1, loss)}

    def scheduled_learning_rate(self, progress: float) -> float:
        """Return the learning rate of the network's stepped schedule."""
        schedule = self._params.schedule
        return self._params.learning_rate * schedule[max(at for at in schedule if at <= progress)]

    def logits(self, batch: Batch) -> Tensor:
        """Return the network's logits of whole samples."""
        return self._network.logits(batch)
