"""Training the encoder to name writers and, with a decoder on its backbone, to denoise crops."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, pad

from writerid_bench.arrays import Image, nested
from writerid_bench.methods.base import Batch, Fitting
from writerid_bench.methods.diffusion_encoder import losses
from writerid_bench.methods.diffusion_encoder.batches import Generated, TrainingSet
from writerid_bench.methods.diffusion_encoder.crops import Crops
from writerid_bench.methods.diffusion_encoder.denoiser import Decoder, Noising, as_ink, standardised
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.scoring import Inputs, head_inputs, logits_of
from writerid_bench.methods.diffusion_encoder.sheets import sheet_of
from writerid_bench.methods.trainer import Losses, Trainer, warm_up_and_decay
from writerid_bench.nn import checkpoints, distributed
from writerid_bench.nn.backbone import weights_name
from writerid_bench.nn.device import visible_device
from writerid_bench.nn.winograd import use_winograd

USUAL_CROPS, EPOCH_LIMITS = 24_000, (2, 16)
"""By default, training takes about this many crops, in a number of epochs within these limits."""
CALIBRATION_CROPS = (256, 1024)
"""How many crops set the head's statistics after most epochs, and after the last."""
CROPS_AT_ONCE = 64
SHOWN = 18
"""The number of examples in a picture."""


class EncoderTrainer(Trainer):
    """Trains the encoder on batches of crops, whose first ones are noised.

    Any unlabelled crops come before the labelled ones, and only the denoising loss sees them.
    """

    def __init__(self, params: EncoderParameters, fitting: Fitting) -> None:
        if params.batch_size < 4 * (gpus := distributed.world_size()):
            raise ValueError(f"{gpus} GPUs need a batch_size of {4 * gpus} or more")
        self._params, device, seed = params, visible_device(), fitting.seed
        self.data = TrainingSet(fitting.train, _generated(params, fitting), params, seed, device)
        self._unlabelled = None
        if params.unlabelled and params.diffusion_weight and fitting.unlabelled:
            images = replace(fitting.unlabelled, normalised=params.normalise)
            self._unlabelled = Crops(images, params, seed, device)

        torch.manual_seed(seed)
        weights = None if fitting.source else fitting.files.get(weights_name(params.backbone))
        self.encoder = Encoder(params, self.data.bins, self.data.writer_count, weights)
        if fitting.source:
            self.encoder.load_backbone(checkpoints.to_tensors(nested(fitting.source, "encoder")))
        networks = nn.ModuleDict({"encoder": self.encoder})
        self.decoder = None
        if params.diffusion_weight:
            sizes = self.encoder.backbone.channels, params.denoiser_width, params.embedding
            self.decoder = networks["decoder"] = Decoder(*sizes)
        self.noising = Noising(params.noise_fraction, (1, *params.size), device)
        use_winograd(networks)
        epochs = params.epochs or int(
            np.clip(round(USUAL_CROPS / self.data.epoch_size), *EPOCH_LIMITS)
        )
        adamw, randoms = torch.optim.AdamW, [self.noising.random]
        super().__init__(fitting, networks, adamw, epochs, params.weight_decay, randoms)

    def run(self) -> Encoder:
        """Train and return the encoder. The journal gets a picture of the denoiser's work."""
        self.train()
        if self.decoder:
            self.fitting.journal.picture(
                "clean-noised-denoised", self._denoised_sheet(self.decoder)
            )
        return self.encoder

    def plan_epoch(self, epoch: int, seed: int) -> list[tuple[Tensor, Tensor]]:
        """Return each step's labelled items, and the unlabelled ones that replace some of them."""
        self.noising.random.manual_seed(seed + 1)
        steps = []
        for batch in self.data.batches(np.random.default_rng(seed)):
            pairs, extra = batch.view(-1, 2), batch[:0]
            if self._unlabelled:
                replaced = min(max(1, self._params.denoiser_batch // 4), len(pairs) // 2)
                pairs = pairs[replaced:]
                extra = torch.randint(len(self._unlabelled.samples), (2 * replaced,))
            steps.append((distributed.shard(pairs).ravel(), distributed.shard(extra)))
        return steps

    def step_noise(self, *indices: Tensor) -> tuple[Tensor, ...]:
        """Return the noise levels and the noise of the crops that are noised, if any are."""
        if not self._params.noise_fraction:
            return ()
        count = -(-self._params.denoiser_batch // distributed.world_size())
        return self.noising.draw(min(count, sum(map(len, indices))))

    def step_losses(self, *inputs: Tensor) -> Losses:
        """Return the identification loss, and any contrastive and denoising losses."""
        (items, extra, *drawn), params, encoder = inputs, self._params, self.encoder
        step = self.data.step(items)
        ink = step.ink
        if self._unlabelled and len(extra):
            ink = torch.cat([self._unlabelled.random(extra), ink])
        maps = encoder.maps(self.noising.applied_to_first(ink, *drawn) if drawn else ink)
        pooled = encoder.pool(each[len(extra) :] for each in maps)
        embeddings = encoder.embed(pooled, step.histograms)
        logits = encoder.classify(embeddings)
        found = {"loss": (1.0, losses.identification_loss(logits, step.writers, step.prior))}
        if params.metric_weight:
            contrastive = losses.contrastive_loss(embeddings, step.writers)
            found["metric_loss"] = params.metric_weight, contrastive
        if self.decoder:
            noised = slice(len(levels := drawn[0]))
            styles = pad(self.styles(embeddings), (0, 0, len(extra), 0))[noised]
            predicted = self.decoder([each[noised] for each in maps], levels, styles, params.size)
            error = mse_loss(predicted, standardised(ink[noised]))
            found["denoising_loss"] = params.diffusion_weight, error
        return found

    def styles(self, embeddings: Tensor) -> Tensor:
        """Return the embedding that conditions each crop's denoising: its own or its partner's."""
        if self._params.style_from == "same_image":
            return embeddings
        return embeddings.view(-1, 2, embeddings.shape[1]).flip(1).flatten(0, 1)

    def scheduled_learning_rate(self, progress: float) -> float:
        """Return the learning rate of a schedule with a linear warm-up and a linear decay to 0."""
        return self._params.learning_rate * warm_up_and_decay(progress)

    def finish_epoch(self, *, last: bool) -> None:
        """Set the head's batch-norm statistics from random crops."""
        items = torch.randperm(len(self.data))[: CALIBRATION_CROPS[last]].to(self.device)
        chunks = self.data.crops.random_chunks(items, CROPS_AT_ONCE)
        self.encoder.calibrate(chunks, self.data.histograms[items])

    def logits(self, batch: Batch) -> Tensor:
        """Return the classifier's logits of whole samples."""
        return logits_of(self.encoder, head_inputs(self.encoder, Inputs(batch, self._params)))

    @torch.no_grad()
    def _denoised_sheet(self, decoder: Decoder) -> Image:
        torch.manual_seed(self.fitting.seed)
        self.noising.random.manual_seed(self.fitting.seed)
        encoder = self.encoder.eval()
        step = self.data.step(torch.randint(len(self.data), (SHOWN,)).to(self.device))
        levels, noise = self.noising.draw(SHOWN)
        maps = encoder.maps(noised := self.noising.applied_to_first(step.ink, levels, noise))
        styles = encoder.embed(encoder.pool(maps), step.histograms)
        denoised = as_ink(decoder(maps, levels, styles, self._params.size))
        inks = torch.cat([step.ink, noised, denoised], dim=1).clamp(0, 1)
        return sheet_of((255 - 255 * inks).byte().cpu().numpy())


def _generated(params: EncoderParameters, fitting: Fitting) -> Generated:
    """Sample the fold's generator, if there is one, and give the journal a picture of its work."""
    train, rng = fitting.train, np.random.default_rng(fitting.seed)
    count = int(np.ceil(params.generated * len(train.batch)))
    styles, others = (np.resize(rng.permutation(len(train.batch)), count) for _ in range(2))
    if not count:
        return Generated([], styles, others)
    # Importing the UNet takes seconds.
    from writerid_bench.methods.diffusion_encoder.generator import Scribe

    scribe = Scribe(fitting.shared, fitting.files, fitting.seed)
    shown = styles[:SHOWN]
    pairs = zip(scribe.real(shown), scribe.write(train.writers[shown], shown), strict=True)
    fitting.journal.picture("real-and-generated", sheet_of(list(pairs)))
    contents = styles if params.generated_words == "own" else others
    images = scribe.write(train.writers[styles], contents, params.generated_noise)
    return Generated(images, styles, contents)
