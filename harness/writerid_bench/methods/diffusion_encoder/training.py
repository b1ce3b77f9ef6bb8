"""Training the encoder, and the denoiser with it."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from writerid_bench.arrays import nested
from writerid_bench.methods.base import Batch, Fitting
from writerid_bench.methods.diffusion_encoder import losses
from writerid_bench.methods.diffusion_encoder.batches import Examples, Step
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.scoring import describe
from writerid_bench.nn import checkpoints, distributed
from writerid_bench.nn.device import to_device, visible_device
from writerid_bench.nn.trainer import Losses, Trainer

if TYPE_CHECKING:
    from writerid_bench.methods.diffusion_encoder.diffusion import Diffusion

WARM_UP = 0.08
GENERATE_AFTER = 0.6
"""The share of the epochs that the denoiser trains for before it is sampled."""
CALIBRATION_CROPS = (256, 2048)
"""After most epochs, and after the last."""


class EncoderTrainer(Trainer[tuple[Tensor, Tensor]]):
    """A step takes draws of real samples, and rows of the generated images that it carries."""

    def __init__(self, params: EncoderParameters, fitting: Fitting) -> None:
        if params.batch_size < 4 * (gpus := distributed.world_size()):
            raise ValueError(f"{gpus} GPUs need a batch_size of {4 * gpus} or more")
        self._params, device = params, visible_device()
        self.examples = Examples(fitting.train, params, fitting.seed, device)
        torch.manual_seed(fitting.seed)
        sizes = self.examples.bins, self.examples.writer_count
        self.encoder = Encoder(params, *sizes, fitting.files.get("backbone"))
        if fitting.source:
            self.encoder.load_backbone(checkpoints.to_tensors(nested(fitting.source, "encoder")))
        networks = nn.ModuleDict({"encoder": self.encoder})
        self.diffusion: Diffusion | None = None
        if params.diffusion_weight:
            # Importing diffusers takes seconds.
            from writerid_bench.methods.diffusion_encoder import diffusion

            self.diffusion = diffusion.Diffusion(params, self.examples, fitting.files, device)
            networks["denoiser"] = self.diffusion.denoiser
        parameters = to_device(networks).parameters()
        optimiser = torch.optim.AdamW(parameters, weight_decay=params.weight_decay, fused=True)
        super().__init__(fitting, params.epochs, networks, optimiser)

    def run(self) -> Encoder:
        self._train()
        if self.diffusion:
            self.diffusion.random.manual_seed(self._fitting.seed)
            self._fitting.journal.picture("real-and-generated", self.diffusion.sheet(self.encoder))
        return self.encoder

    def losses(self, draws: Tensor, step: Step) -> Losses:
        """`step` starts with the crops of `draws`."""
        params, encoder = self._params, self.encoder
        embeddings = encoder.embed(encoder.pool(step.ink), step.histograms)
        logits = encoder.classify(embeddings)
        found = {"loss": (1.0, losses.identification_loss(logits, step.writers, step.prior))}
        if params.metric_weight:
            real = embeddings[: len(draws)], step.writers[: len(draws)]
            found["metric_loss"] = params.metric_weight, losses.contrastive_loss(*real)
        if self.diffusion:
            found["denoising_loss"] = (
                params.diffusion_weight,
                self.diffusion.loss(draws, embeddings),
            )
        return found

    def _plan(self, epoch: int, seed: int) -> list[tuple[Tensor, Tensor]]:
        batches = self.examples.batches(np.random.default_rng(seed))
        if self.diffusion:
            self.diffusion.random.manual_seed(seed + 1)
            if self._params.generated and epoch == int(GENERATE_AFTER * self._params.epochs):
                self._carried = self.diffusion.extra_images(self.encoder)
        extras = torch.randperm(len(self._carried.get("style", ()))).tensor_split(len(batches))
        return list(zip(batches, extras, strict=True))

    def _own_losses(self, draws: tuple[Tensor, Tensor]) -> Losses:
        real, extra = distributed.shard(draws[0].view(-1, 2)).ravel(), distributed.shard(draws[1])
        step = self.examples.step(real)
        if len(extra):
            ink, style = self._carried["ink"][extra], self._carried["style"][extra]
            step += self.examples.generated_step(ink, style)
        return self.losses(real, step)

    def _rate(self, done: float) -> float:
        return self._params.learning_rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))

    def _settle(self, *, last: bool) -> None:
        step = self.examples.step(torch.randperm(len(self.examples))[: CALIBRATION_CROPS[last]])
        self.encoder.calibrate(step.ink, step.histograms)

    def _logits(self, batch: Batch) -> Tensor:
        return describe(self.encoder, batch, self._params)[0]
