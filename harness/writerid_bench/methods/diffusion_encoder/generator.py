"""The generator: a diffusers UNet that writes a given word in a given writer's hand.

It is trained once for each fold, as a stage that trials share.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers.models.unets.unet_2d_condition import UNet2DConditionModel
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from writerid_bench.arrays import Arrays, Image, Indices, nested, prefixed
from writerid_bench.methods.base import Fitting, Labelled
from writerid_bench.methods.diffusion_encoder.codes import Words, code_space
from writerid_bench.methods.diffusion_encoder.denoiser import Noising, noise_scheduler
from writerid_bench.methods.diffusion_encoder.sharpener import Sharpener, SharpenerTrainer
from writerid_bench.methods.trainer import Losses, Trainer, warm_up_and_decay
from writerid_bench.nn import checkpoints
from writerid_bench.nn.device import DeviceTensor, to_device, visible_device

TEXT_BYTES = 32
LAYOUT_CHANNELS, LAYOUT_HIDDEN = 24, 384
BATCH_SIZE = 32
LEARNING_RATE = 2e-3
STEPS_PER_EPOCH = 250
UNCONDITIONED = 0.1
"""The fraction of training words shown without writer or text, so that sampling can be guided."""
GUIDANCE = 2.0
"""Sampling goes this many times as far from any word by anyone as the wanted one is."""
SAMPLING_STEPS = 20
FRESH_NOISE = 1.0
"""DDIM's eta. At 1, each step of sampling draws new noise."""
AT_ONCE = {"cpu": 32, "cuda": 512}


def tokens_of(texts: Sequence[str]) -> Tensor:
    """Encode texts as (texts, TEXT_BYTES) UTF-8 bytes, padded with zeros, for any script."""
    padded = b"".join(text.encode()[:TEXT_BYTES].ljust(TEXT_BYTES, b"\0") for text in texts)
    return torch.frombuffer(bytearray(padded), dtype=torch.uint8).view(-1, TEXT_BYTES).long()


class Generator(nn.Module):
    """A UNet that predicts a clean word from a noised one, given its writer and its text.

    The text is attended to. Together with the writer's style, it also lays the word out, and shifts
    and scales every block.
    """

    def __init__(self, shape: Sequence[int], width: int, writers: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(256, width, padding_idx=0)
        self.letter_positions = nn.Parameter(torch.randn(TEXT_BYTES, width))
        self.styles = nn.Embedding(1 + writers, width)
        """Row 0 stands for no writer."""
        self.layout = nn.Sequential(
            nn.Linear(2 * width, LAYOUT_HIDDEN),
            nn.SiLU(),
            nn.Linear(LAYOUT_HIDDEN, LAYOUT_HIDDEN),
            nn.LayerNorm(LAYOUT_HIDDEN),
            nn.SiLU(),
            nn.Linear(LAYOUT_HIDDEN, LAYOUT_CHANNELS * shape[1] * shape[2]),
            nn.Unflatten(1, (LAYOUT_CHANNELS, *shape[1:])),
        )
        """Maps of where this hand puts this text, which convolutions alone learn very slowly."""
        self.unet: Any = UNet2DConditionModel(
            in_channels=shape[0] + LAYOUT_CHANNELS,
            out_channels=shape[0],
            down_block_types=("DownBlock2D",) * 3,
            up_block_types=("UpBlock2D",) * 3,
            block_out_channels=(width, width, 2 * width),
            layers_per_block=1,
            norm_num_groups=8,
            attention_head_dim=2,
            cross_attention_dim=width,
            class_embed_type="projection",
            projection_class_embeddings_input_dim=2 * width,
            resnet_time_scale_shift="scale_shift",
        )

    def forward(self, noisy: Tensor, levels: Tensor, styles: Tensor, tokens: Tensor) -> Tensor:
        """Predict clean codes from codes noised to these levels. A style is 1 + its writer."""
        letters = self.letters(tokens) * self.letter_positions
        given = torch.cat([self.styles(styles), letters.sum(1) / 3], dim=1)
        inputs = torch.cat([noisy, self.layout(given) / 4], dim=1)
        text = letters + self.letter_positions
        clean: Tensor = self.unet(inputs, levels, text, class_labels=given).sample
        return clean


class GeneratorTrainer(Trainer):
    """Trains the generator on random batches of a fold's words, which are encoded only once."""

    def __init__(
        self, fitting: Fitting, codes: Tensor, texts: Sequence[str], steps: int, width: int
    ) -> None:
        device, writers = visible_device(), torch.from_numpy(fitting.train.writers)
        self._codes = DeviceTensor(codes, device)
        self._tokens, self._writers = tokens_of(texts).to(device), writers.to(device)
        self._noising = Noising(1, codes.shape[1:], device)
        torch.manual_seed(fitting.seed)
        self.generator = Generator(codes.shape[1:], width, int(writers.max()) + 1)
        epochs = -(-steps // STEPS_PER_EPOCH)
        self._steps = steps // epochs
        randoms = [self._noising.random]
        super().__init__(fitting, self.generator, torch.optim.AdamW, epochs, 0.01, randoms)

    def plan_epoch(self, epoch: int, seed: int) -> list[tuple[Tensor]]:
        """Return each step's words, drawn at random."""
        self._noising.random.manual_seed(seed + 1)
        return [(each,) for each in torch.randint(len(self._writers), (self._steps, BATCH_SIZE))]

    def step_noise(self, *indices: Tensor) -> tuple[Tensor, ...]:
        """Return the noise levels and the noise."""
        return self._noising.draw(len(indices[0]))

    def step_losses(self, *inputs: Tensor) -> Losses:
        """Return the squared error of the predicted codes."""
        rows, levels, noise = inputs
        clean = self._codes[rows].float()
        shown = torch.rand(len(rows), device=self.device) >= UNCONDITIONED
        styles, noisy = shown * (1 + self._writers[rows]), self._noising.apply(clean, levels, noise)
        predicted = self.generator(noisy, levels, styles, shown[:, None] * self._tokens[rows])
        return {"loss": (1.0, mse_loss(predicted, clean))}

    def scheduled_learning_rate(self, progress: float) -> float:
        """Return the learning rate of a schedule with a linear warm-up and a linear decay to 0."""
        return LEARNING_RATE * warm_up_and_decay(progress)


def train_generator(
    train: Labelled, seed: int, steps: int, width: int, text_condition: bool, **files: Path
) -> Arrays:
    """Train a generator, and return its weights with the training words' codes and texts.

    The files are those of a VAE, in whose latents the generator then works. Without one, a
    sharpener is trained too, for half as many steps.
    """
    words = Words.of(train.batch)
    codes = code_space(files).encode(words.ink)
    known = zip(train.texts, words.whole, strict=True)
    texts = [text if whole and text_condition else "" for text, whole in known]
    trainer = GeneratorTrainer(Fitting(train, seed=seed), codes, texts, steps, width)
    trainer.train()
    data = {"codes": codes, "tokens": tokens_of(texts).byte(), "scale": torch.tensor([words.scale])}
    groups = {"weights": trainer.generator.state_dict(), "words": data}
    if not files:
        sharpening = SharpenerTrainer(Fitting(train, seed=seed), codes, -(-steps // 2))
        sharpening.train()
        groups["sharpener"] = sharpening.sharpener.state_dict()
    return prefixed(**{name: checkpoints.to_arrays(each) for name, each in groups.items()})


class Scribe:
    """Writes words with a generator that `train_generator` has returned."""

    def __init__(self, trained: Arrays, files: Mapping[str, Path], seed: int) -> None:
        weights, words = (checkpoints.to_tensors(nested(trained, g)) for g in ("weights", "words"))
        self._codes, self._tokens = words["codes"], words["tokens"]
        self._space, self._scale = code_space(files), float(words["scale"])
        styles, width = weights["styles.weight"].shape
        self._generator = Generator(self._codes.shape[1:], width, styles - 1)
        self._generator.load_state_dict(weights)
        to_device(self._generator).eval()
        self._sharpener = None
        if state := nested(trained, "sharpener"):
            self._sharpener = Sharpener(styles - 1)
            self._sharpener.load_state_dict(checkpoints.to_tensors(state))
            to_device(self._sharpener)
        self._random = torch.Generator(visible_device()).manual_seed(seed)

    def write(self, writers: Indices, words: Indices, noise: float = 1.0) -> list[Image]:
        """Return images, at the training images' scale, of these writers writing these words.

        `words` are rows of the training part. Sampling starts from those samples, noised to the
        fraction `noise` of the schedule. At 1 it starts from noise, and takes only their text.
        """
        pairs = torch.from_numpy(np.column_stack([writers, words]))
        chunks = pairs.split(AT_ONCE[visible_device().type])
        ink = torch.cat([self._sample(each[:, 0], each[:, 1], noise) for each in chunks])
        return Words.images(ink, self._scale)

    def real(self, words: Indices) -> list[Image]:
        """Return these rows of the training part as the generator was shown them."""
        return Words.images(self._space.decode(self._codes[words].float()), self._scale)

    @torch.no_grad()
    def _sample(self, writers: Tensor, words: Tensor, noise: float) -> Tensor:
        device, scheduler = visible_device(), noise_scheduler()
        scheduler.set_timesteps(SAMPLING_STEPS)
        levels = scheduler.timesteps[-max(1, round(noise * SAMPLING_STEPS)) :]
        start = self._codes[words].to(device).float()
        draw = partial(torch.randn, start.shape, generator=self._random, device=device)
        codes = draw()
        if noise < 1:
            codes = scheduler.add_noise(start, codes, levels[:1])
        styles = torch.cat([1 + writers, 0 * writers]).to(device)
        tokens = torch.cat([self._tokens[words], 0 * self._tokens[words]]).to(device).long()
        for level in levels.tolist():
            own, plain = self._generator(torch.cat([codes] * 2), level, styles, tokens).chunk(2)
            clean = self._space.clamped(plain + GUIDANCE * (own - plain))
            step = scheduler.step(clean, level, codes, FRESH_NOISE, variance_noise=draw())
            codes = step.prev_sample
        if self._sharpener:
            return self._sharpener.redraw(codes, writers.to(device)).cpu()
        return self._space.decode(codes).cpu()
