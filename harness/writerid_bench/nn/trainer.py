"""The epoch loop: steps, curves, the check for divergence, and checkpoints that resume exactly."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from writerid_bench.arrays import Arrays, nested, prefixed
from writerid_bench.keys import seed_of
from writerid_bench.methods.base import WATCHED_CURVE, Batch, Fitting
from writerid_bench.nn import checkpoints, distributed

WATCHED_SAMPLES = 256
"""Each epoch is validated on at most so many, which keeps that a small part of its time."""

Losses = dict[str, tuple[float, Tensor]]
"""Each with its weight, by the name of its curve. `loss` is the cross-entropy over writers."""


class Trainer[Draws](ABC):
    DIVERGED = 10
    """Times the loss of a guess."""

    def __init__(
        self, fitting: Fitting, epochs: int, networks: nn.Module, optimiser: Optimizer
    ) -> None:
        self._fitting, self._epochs = fitting, epochs
        self._networks, self._optimiser = networks, optimiser
        self._carried: dict[str, Tensor] = {}
        """Whatever else one epoch leaves to the next."""

    @abstractmethod
    def _plan(self, epoch: int, seed: int) -> Sequence[Draws]:
        """What each of an epoch's steps trains on. Every process of a team plans the same."""

    @abstractmethod
    def _own_losses(self, draws: Draws) -> Losses:
        """Of this process's part of a step."""

    @abstractmethod
    def _rate(self, done: float) -> float:
        """The learning rate after that share of all steps."""

    @abstractmethod
    def _logits(self, batch: Batch) -> Tensor:
        """(samples, writers), on the CPU."""

    def _settle(self, *, last: bool) -> None:
        """Make the networks ready to score after an epoch."""
        self._networks.eval()

    def _train(self) -> None:
        for epoch in range(self._resume(), self._epochs):
            values = self._train_epoch(epoch)
            self._settle(last=epoch + 1 == self._epochs)
            values |= self._validate()
            checkpoint = self._checkpoint(epoch + 1)
            self._fitting.journal.epoch(epoch + 1, self._epochs, values, checkpoint)

    def _train_epoch(self, epoch: int) -> dict[str, float]:
        # An epoch's randomness is its own, so that resuming changes nothing.
        torch.manual_seed(seed := seed_of(self._fitting.seed, epoch))
        steps = self._plan(epoch, seed)
        distributed.seed_per_rank(seed)

        self._networks.train()
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        for number, draws in enumerate(steps):
            done = (epoch + (number + 0.5) / len(steps)) / self._epochs
            self._optimiser.param_groups[0]["lr"] = self._rate(done)
            found = self._own_losses(draws)
            self._optimiser.zero_grad()
            torch.stack([weight * loss for weight, loss in found.values()]).sum().backward()
            distributed.average_gradients(self._networks)
            self._optimiser.step()
            for name, (_, loss) in found.items():
                sums[name] = loss.detach() + sums[name]

        means = {name: float(total) / len(steps) for name, total in sums.items()}
        guess = math.log(self._fitting.train.writers.max() + 1)
        if not math.isfinite(sum(means.values())) or means["loss"] > self.DIVERGED * guess:
            raise FloatingPointError(
                f"training diverged in epoch {epoch + 1}, with a loss of {means['loss']:.3g}; "
                "lower learning_rate"
            )
        return means

    def _validate(self) -> dict[str, float]:
        if (validation := self._fitting.validation) is None:
            return {}
        rows = np.random.default_rng(0).permutation(len(validation.batch))[:WATCHED_SAMPLES]
        predicted = self._logits(validation.batch.take(rows)).argmax(1).numpy()
        return {WATCHED_CURVE: float(np.mean(predicted == validation.writers[rows]))}

    def _checkpoint(self, epochs_done: int) -> Arrays:
        return prefixed(
            networks=checkpoints.to_arrays(self._networks.state_dict()),
            optimiser=checkpoints.moments_of(self._optimiser),
            carried=checkpoints.to_arrays(self._carried),
            epochs={"done": np.array([epochs_done])},
        )

    def _resume(self) -> int:
        """How many epochs are done."""
        if not (saved := self._fitting.checkpoint):
            return 0
        self._networks.load_state_dict(checkpoints.to_tensors(nested(saved, "networks")))
        checkpoints.restore_moments(self._optimiser, nested(saved, "optimiser"))
        self._carried = checkpoints.to_tensors(nested(saved, "carried"))
        return int(nested(saved, "epochs")["done"][0])
