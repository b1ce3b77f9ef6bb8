"""Training the encoder, and the denoiser with it."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from writerid_bench.arrays import nested
from writerid_bench.methods.base import Batch, Fitting
from writerid_bench.methods.diffusion_encoder import losses
from writerid_bench.methods.diffusion_encoder.batches import TrainingSet
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.scoring import Inputs, describe
from writerid_bench.methods.trainer import Losses, Trainer
from writerid_bench.nn import checkpoints, distributed
from writerid_bench.nn.device import DeviceTensor, visible_device

if TYPE_CHECKING:
    from writerid_bench.methods.diffusion_encoder.diffusion import Diffusion

WARM_UP = 0.08
GENERATE_AFTER = 0.6
"""The fraction of the epochs that the denoiser trains for before it is sampled."""
CALIBRATION_CROPS = (256, 2048)
"""How many crops set the head's statistics after most epochs, and after the last."""
CROPS_AT_ONCE = 64


class EncoderTrainer(Trainer):
    """Trains the encoder on crops of real items, and later also on generated crops."""

    def __init__(self, params: EncoderParameters, fitting: Fitting) -> None:
        if params.batch_size < 4 * (gpus := distributed.world_size()):
            raise ValueError(f"{gpus} GPUs need a batch_size of {4 * gpus} or more")
        self._params, device = params, visible_device()
        self.data = TrainingSet(fitting.train, params, fitting.seed, device)
        torch.manual_seed(fitting.seed)
        sizes = self.data.bins, self.data.writer_count
        self.encoder = Encoder(params, *sizes, fitting.files.get("backbone"))
        if fitting.source:
            self.encoder.load_backbone(checkpoints.to_tensors(nested(fitting.source, "encoder")))
        networks = nn.ModuleDict({"encoder": self.encoder})
        self.diffusion: Diffusion | None = None
        if params.diffusion_weight:
            # Importing diffusers takes seconds.
            from writerid_bench.methods.diffusion_encoder import diffusion

            self.diffusion = diffusion.Diffusion(params, self.data, fitting.files, device)
            networks["denoiser"] = self.diffusion.denoiser
        self._generated: dict[str, DeviceTensor] = {}
        generators = [self.diffusion.random] if self.diffusion else []
        adamw = torch.optim.AdamW
        super().__init__(fitting, networks, adamw, params.epochs, params.weight_decay, generators)

    def run(self) -> Encoder:
        """Train and return the encoder. The journal gets a picture of generated crops."""
        self.train()
        if self.diffusion:
            self.diffusion.random.manual_seed(self.fitting.seed)
            self.fitting.journal.picture("real-and-generated", self.diffusion.sheet(self.encoder))
        return self.encoder

    def plan_epoch(self, epoch: int, seed: int) -> list[tuple[Tensor, Tensor]]:
        """Return each step's real items and generated crops. One epoch first generates those."""
        batches = self.data.batches(np.random.default_rng(seed))
        if self.diffusion:
            self.diffusion.random.manual_seed(seed + 1)
            if self._params.generated and epoch == int(GENERATE_AFTER * self._params.epochs):
                self.extra_state = self.diffusion.extra_images(self.encoder)
        if not self._generated:
            self._generated = {
                name: DeviceTensor(rows, self.device) for name, rows in self.extra_state.items()
            }
        extras = torch.randperm(len(self.extra_state.get("style", ()))).tensor_split(len(batches))
        return [
            (distributed.shard(batch.view(-1, 2)).ravel(), distributed.shard(extra))
            for batch, extra in zip(batches, extras, strict=True)
        ]

    def step_noise(self, *indices: Tensor) -> tuple[Tensor, ...]:
        """Return the noise levels and the noise of the denoising loss, if there is one."""
        return self.diffusion.noise_for(indices[0]) if self.diffusion else ()

    def step_losses(self, *inputs: Tensor) -> Losses:
        """Return the identification loss, and any contrastive and denoising losses."""
        (items, extra, *noise), params, encoder = inputs, self._params, self.encoder
        step = self.data.step(items)
        if len(extra):
            ink, style = self._generated["ink"][extra], self._generated["style"][extra]
            step += self.data.generated_step(ink, style)
        embeddings = encoder.embed(encoder.pool(step.ink), step.histograms)
        logits = encoder.classify(embeddings)
        found = {"loss": (1.0, losses.identification_loss(logits, step.writers, step.prior))}
        if params.metric_weight:
            real = embeddings[: len(items)], step.writers[: len(items)]
            found["metric_loss"] = params.metric_weight, losses.contrastive_loss(*real)
        if self.diffusion:
            denoising = self.diffusion.loss(items, embeddings, noise)
            found["denoising_loss"] = params.diffusion_weight, denoising
        return found

    def scheduled_learning_rate(self, progress: float) -> float:
        """Return the learning rate of a schedule with a linear warm-up and a linear decay to 0."""
        return self._params.learning_rate * min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))

    def finish_epoch(self, *, last: bool) -> None:
        """Set the head's batch-norm statistics from random crops."""
        items = torch.randperm(len(self.data))[: CALIBRATION_CROPS[last]].to(self.device)
        chunks = self.data.crops.random_chunks(items, CROPS_AT_ONCE)
        self.encoder.calibrate(chunks, self.data.histograms[items])

    def logits(self, batch: Batch) -> Tensor:
        """Return the classifier's logits of whole samples, without the gallery."""
        return describe(self.encoder, Inputs(batch, self._params))[0]
