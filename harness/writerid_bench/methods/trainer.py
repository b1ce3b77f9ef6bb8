"""The training loop that the networks share: epochs, learning rate, validation and checkpoints."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Generator, Tensor, nn

from writerid_bench.arrays import Arrays, nested, prefixed
from writerid_bench.keys import seed_of
from writerid_bench.methods.base import WATCHED_CURVE, Batch, Fitting
from writerid_bench.nn import checkpoints, distributed
from writerid_bench.nn.cuda_graphs import GraphedStep
from writerid_bench.nn.device import send_together, to_device, visible_device

WARM_UP = 0.08
VALIDATED_SAMPLES = 256
"""Each epoch is validated on at most this many samples, to keep that a small part of its time."""

type Losses = dict[str, tuple[float, Tensor]]
"""The weight and value of each loss, by its curve's name. `loss` is the writers' cross-entropy."""
type Step = Callable[..., dict[str, Tensor]]


def warm_up_and_decay(progress: float) -> float:
    """Return the fraction of the peak learning rate: it rises briefly, then falls linearly to 0."""
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


class Trainer(ABC):
    """Trains networks on the visible device, with a checkpoint after each epoch.

    On a CPU, a resumed fit gives exactly the model of an undisturbed one.

    A subclass says what each step trains on and computes its losses. On a GPU the step is replayed
    as a CUDA graph, so `step_losses` should neither read values back nor copy tensors over.
    """

    DIVERGED = 10
    """Training has diverged when the loss is this many times that of a uniform guess."""

    def __init__(
        self,
        fitting: Fitting,
        networks: nn.Module,
        optimiser: type[torch.optim.Adam],
        epochs: int,
        weight_decay: float,
        generators: Sequence[Generator] = (),
    ) -> None:
        self.fitting, self.epochs, self.device = fitting, epochs, visible_device()
        self.networks, self._generators = to_device(networks), generators
        self._graphed = self.device.type == "cuda" and distributed.world_size() == 1
        self._optimiser = optimiser(
            networks.parameters(),
            lr=torch.zeros((), device=self.device) if self._graphed else 0,
            weight_decay=weight_decay,
            fused=True,
            capturable=self._graphed,
        )

    @abstractmethod
    def plan_epoch(self, epoch: int, seed: int) -> Sequence[tuple[Tensor, ...]]:
        """Return the indices that this process trains on in each step of an epoch, on the CPU."""

    @abstractmethod
    def step_losses(self, *inputs: Tensor) -> Losses:
        """Compute one step's losses from its planned indices and its noise, all on the device."""

    @abstractmethod
    def scheduled_learning_rate(self, progress: float) -> float:
        """Return the scheduled learning rate once this fraction of all steps is done."""

    def logits(self, batch: Batch) -> Tensor:
        """Return the (samples, writers) logits of any validation samples, on the CPU."""
        raise NotImplementedError

    def step_noise(self, *indices: Tensor) -> tuple[Tensor, ...]:
        """Draw what a step takes from the trainer's own generators, which cannot be compiled."""
        return ()

    def finish_epoch(self, *, last: bool) -> None:
        """Make the networks ready to score after an epoch."""
        self.networks.eval()

    def train(self) -> None:
        """Run the epochs that the fit's checkpoint lacks, and report each to its journal."""
        step = self.step_function()
        for epoch in range(self._resume(), self.epochs):
            values = self.train_epoch(epoch, step)
            self.finish_epoch(last=epoch + 1 == self.epochs)
            values |= self._validate()
            self.fitting.journal.epoch(epoch + 1, self.epochs, values, self._checkpoint(epoch + 1))

    def train_epoch(self, epoch: int, step: Step) -> dict[str, float]:
        """Take one epoch's steps and return each loss's mean. Epochs count from 0 here."""
        # An epoch's randomness is its own, so that resuming changes nothing.
        torch.manual_seed(seed := seed_of(self.fitting.seed, epoch))
        steps = self.plan_epoch(epoch, seed)
        distributed.seed_per_rank(seed)

        self.networks.train()
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        columns = [send_together(column, self.device) for column in zip(*steps, strict=True)]
        for number, indices in enumerate(zip(*columns, strict=True)):
            self._set_learning_rate((epoch + (number + 0.5) / len(steps)) / self.epochs)
            for name, loss in step(*indices).items():
                sums[name] = loss + sums[name]

        means = {name: float(total) / len(steps) for name, total in sums.items()}
        guess = math.log(self.fitting.train.writers.max() + 1)
        if not math.isfinite(sum(means.values())) or means["loss"] > self.DIVERGED * guess:
            raise FloatingPointError(
                f"training diverged in epoch {epoch + 1}, with a loss of {means['loss']:.3g}; "
                "lower learning_rate"
            )
        return means

    def step_function(self) -> Step:
        """Return the function that takes a step: `plain_step`, as a CUDA graph on a single GPU.

        The trainer does not keep it, so that a graph's memory is freed as soon as training ends.
        """
        return GraphedStep(self.plain_step, self._generators) if self._graphed else self.plain_step

    def plain_step(self, *indices: Tensor) -> dict[str, Tensor]:
        """Update the weights from one batch, and return its losses without their weights."""
        self._optimiser.zero_grad()
        losses = self.step_losses(*indices, *self.step_noise(*indices))
        torch.stack([weight * loss for weight, loss in losses.values()]).sum().backward()
        distributed.average_gradients(self.networks)
        self._optimiser.step()
        return {name: loss.detach() for name, (_, loss) in losses.items()}

    def _set_learning_rate(self, progress: float) -> None:
        (group,) = self._optimiser.param_groups
        if self._graphed:
            group["lr"].fill_(self.scheduled_learning_rate(progress))
        else:
            group["lr"] = self.scheduled_learning_rate(progress)

    def _validate(self) -> dict[str, float]:
        if (validation := self.fitting.validation) is None:
            return {}
        rows = np.random.default_rng(0).permutation(len(validation.batch))[:VALIDATED_SAMPLES]
        predicted = self.logits(validation.batch.take(rows)).argmax(1).numpy()
        return {WATCHED_CURVE: float(np.mean(predicted == validation.writers[rows]))}

    def _checkpoint(self, epochs_done: int) -> Arrays:
        return prefixed(
            networks=checkpoints.to_arrays(self.networks.state_dict()),
            optimiser=checkpoints.optimiser_state(self._optimiser),
            epochs={"done": np.array([epochs_done])},
        )

    def _resume(self) -> int:
        """Load the fit's checkpoint, if it has one, and return how many epochs are done."""
        if not (saved := self.fitting.checkpoint):
            return 0
        self.networks.load_state_dict(checkpoints.to_tensors(nested(saved, "networks")))
        checkpoints.load_optimiser_state(self._optimiser, nested(saved, "optimiser"))
        return int(nested(saved, "epochs")["done"][0])
