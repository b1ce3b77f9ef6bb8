"""The encoder's diffusion model, which adds a denoising loss and can generate training images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from diffusers.models.autoencoders.autoencoder_kl import AutoencoderKL
from diffusers.models.unets.unet_2d_condition import UNet2DConditionModel
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Generator, Tensor, nn
from torch.nn.functional import mse_loss, pixel_shuffle, pixel_unshuffle

from writerid_bench.arrays import Image
from writerid_bench.methods.diffusion_encoder.batches import TrainingSet
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import VAE_FILES, EncoderParameters
from writerid_bench.nn.device import DeviceTensor

TEXT_BYTES = 32
NOISE_LEVELS = 1000
SAMPLING_STEPS = 10

AT_ONCE = 32
SHEET_ROWS, SHEET_COLUMNS = 6, 4


def tokens_of(texts: Sequence[str]) -> Tensor:
    """Encode texts as (texts, TEXT_BYTES) UTF-8 bytes, padded with zeros, for any script."""
    padded = b"".join(text.encode()[:TEXT_BYTES].ljust(TEXT_BYTES, b"\0") for text in texts)
    return torch.frombuffer(bytearray(padded), dtype=torch.uint8).view(-1, TEXT_BYTES).long()


def draw_noise(
    shape: Sequence[int], device: torch.device, random: Generator | None
) -> tuple[Tensor, Tensor]:
    """Draw a noise level for each of a batch of codes of that shape, and their noise."""
    levels = torch.randint(NOISE_LEVELS, shape[:1], generator=random, device=device)
    return levels, torch.randn(shape, generator=random, device=device)


class Denoiser(nn.Module):
    """A UNet that predicts a clean crop from a noised one, given a style and a text.

    The style shifts and scales every block, as the noise level does. The text is attended to.
    """

    def __init__(self, channels: int, width: int, embedding: int) -> None:
        super().__init__()
        self.letters = nn.Embedding(256, width)
        self.positions = nn.Parameter(torch.randn(TEXT_BYTES, width))
        self.unet: Any = UNet2DConditionModel(
            in_channels=channels,
            out_channels=channels,
            down_block_types=("DownBlock2D",) * 3,
            up_block_types=("UpBlock2D",) * 3,
            block_out_channels=(width, width, 2 * width),
            layers_per_block=1,
            norm_num_groups=8,
            attention_head_dim=2,
            cross_attention_dim=width,
            class_embed_type="projection",
            projection_class_embeddings_input_dim=embedding,
            resnet_time_scale_shift="scale_shift",
        )
        # Predicting the image rather than the noise: a narrow network cannot carry the noise
        # through, and the style matters most at the high levels that this weights most.
        self.scheduler: Any = DDIMScheduler(
            NOISE_LEVELS,
            beta_schedule="squaredcos_cap_v2",
            prediction_type="sample",
            clip_sample=False,
            timestep_spacing="trailing",
        )

    def forward(self, noisy: Tensor, levels: Tensor, styles: Tensor, tokens: Tensor) -> Tensor:
        """Predict the clean codes from codes noised to these levels."""
        text = self.letters(tokens) + self.positions
        clean: Tensor = self.unet(noisy, levels, text, class_labels=styles).sample
        return clean

    def loss(
        self, clean: Tensor, styles: Tensor, tokens: Tensor, drawn: Sequence[Tensor] | None
    ) -> Tensor:
        """Noise each clean code, and return the prediction's squared error.

        `drawn` is what `draw_noise` has returned. Without it, torch's default generator draws.
        """
        levels, noise = drawn or draw_noise(clean.shape, clean.device, None)
        noisy = self.scheduler.add_noise(clean, noise, levels)
        return mse_loss(self(noisy, levels, styles, tokens), clean)

    @torch.no_grad()
    def sample(
        self, start: Tensor, noise: float, styles: Tensor, tokens: Tensor, random: Generator
    ) -> Tensor:
        """Noise `start` to the fraction `noise` of the schedule, and denoise it by DDIM.

        At a fraction of 1, only the shape of `start` is used.
        """
        self.scheduler.set_timesteps(SAMPLING_STEPS, start.device)
        levels = self.scheduler.timesteps[-max(1, round(noise * SAMPLING_STEPS)) :]
        codes = torch.randn(start.shape, generator=random, device=start.device)
        if noise < 1:
            codes = self.scheduler.add_noise(start, codes, levels[:1])
        for level in levels:
            codes = self.scheduler.step(
                self(codes, level, styles, tokens), level, codes
            ).prev_sample
        return codes


class PixelSpace:
    """Encodes crops for the UNet by turning 4 x 4 patches into channels, which loses nothing."""

    PATCH = 4
    MEAN, DEVIATION = 0.1, 0.2
    channels = PATCH**2

    def encode(self, ink: Tensor) -> Tensor:
        """Return the codes of crops whose ink runs from 0 to 1."""
        return pixel_unshuffle((ink - self.MEAN) / self.DEVIATION, self.PATCH)

    def decode(self, codes: Tensor) -> Tensor:
        """Return the crops that these codes stand for."""
        return (pixel_shuffle(codes, self.PATCH) * self.DEVIATION + self.MEAN).clamp(0, 1)


class LatentSpace:
    """Encodes crops for the UNet into the latent space of a frozen VAE."""

    def __init__(self, files: Mapping[str, Path], device: torch.device) -> None:
        with TemporaryDirectory() as folder:
            # On a worker the two files need not lie together, nor keep their names.
            for name, file in VAE_FILES.items():
                Path(folder, file).symlink_to(files[name].resolve())
            vae: Any = AutoencoderKL.from_pretrained(folder, low_cpu_mem_usage=False)
        self._vae = vae.to(device).eval().requires_grad_(False)
        self._scale: float = vae.config.scaling_factor
        self.channels: int = vae.config.latent_channels

    def encode(self, ink: Tensor) -> Tensor:
        """Return the latents of crops whose ink runs from 0 to 1."""
        codes: Tensor = self._vae.encode((1 - 2 * ink).expand(-1, 3, -1, -1)).latent_dist.mode()
        return codes * self._scale

    def decode(self, codes: Tensor) -> Tensor:
        """Return the grey crops that the VAE decodes from these latents."""
        colours: Tensor = self._vae.decode(codes / self._scale).sample
        return ((1 - colours.mean(1, keepdim=True)) / 2).clamp(0, 1)


class Diffusion:
    """Trains and samples a denoiser, whose only targets are the training items' middle crops."""

    def __init__(
        self,
        params: EncoderParameters,
        data: TrainingSet,
        files: Mapping[str, Path],
        device: torch.device,
    ) -> None:
        self._params, self._data, self._device = params, data, device
        texts = data.texts if params.text_condition else [""] * len(data)
        self._tokens = DeviceTensor(tokens_of(texts), device)
        self._space = LatentSpace(files, device) if params.vae else PixelSpace()
        self._latents = None
        if params.vae:
            chunks = torch.arange(len(data)).split(AT_ONCE)
            self._latents = DeviceTensor(
                torch.cat([self._codes(each).cpu() for each in chunks]), device
            )
        self._code_shape = self._codes(torch.arange(1)).shape[1:]
        self.denoiser = Denoiser(self._space.channels, params.denoiser_width, params.embedding)
        self.random = torch.Generator(device)
        """A generator of its own, so that the encoder gets the same crops without a denoiser."""

    def noise_for(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Draw the noise that `loss` takes for a batch."""
        count = min(len(items), self._params.denoiser_batch)
        return draw_noise((count, *self._code_shape), self._device, self.random)

    def loss(self, items: Tensor, embeddings: Tensor, noise: Sequence[Tensor] = ()) -> Tensor:
        """Return the denoising loss of a batch's first items, styled by its embeddings."""
        chosen = items[: self._params.denoiser_batch]
        targets = torch.arange(len(chosen), device=self._device)
        styles = embeddings[targets ^ 1 if self._params.style_from == "other_word" else targets]
        return self.denoiser.loss(self._codes(chosen), styles, self._tokens[chosen], noise)

    def extra_images(self, encoder: Encoder) -> dict[str, Tensor]:
        """Generate training crops: their `ink`, and for each the item whose `style` it has."""
        count = max(1, round(self._params.generated * self._data.epoch_size))
        styles = self._random_items(count)
        contents = styles if self._params.generated_words == "own" else self._random_items(count)
        ink = self.generate(encoder, styles, contents, self._params.generated_noise)
        return {"ink": ink, "style": styles}

    def sheet(self, encoder: Encoder) -> Image:
        """Return a picture of real crops, each beside one generated with its text and style."""
        items = self._random_items(SHEET_ROWS * SHEET_COLUMNS)
        real = _as_bytes(self._data.crops.middle(items))
        pairs = 255 - torch.cat([real, self.generate(encoder, items, items)], dim=1).numpy()
        rule = np.full((self._params.height, 1), 160, np.uint8)
        cells = [np.pad(np.hstack([left, rule, right]), 2) for left, right in pairs]
        return np.block([cells[row::SHEET_ROWS] for row in range(SHEET_ROWS)])

    @torch.no_grad()
    def generate(
        self, encoder: Encoder, styles: Tensor, contents: Tensor, noise: float = 1.0
    ) -> Tensor:
        """Generate crops with the text of `contents` in the style of `styles`, as CPU bytes."""
        encoder.eval()
        images = []
        for style, content in zip(styles.split(AT_ONCE), contents.split(AT_ONCE), strict=True):
            pooled = encoder.pool(self._data.crops.middle(style))
            embeddings = encoder.embed(pooled, self._data.histograms[style])
            start = self._codes(content), noise
            codes = self.denoiser.sample(*start, embeddings, self._tokens[content], self.random)
            images.append(_as_bytes(self._space.decode(codes)))
        return torch.cat(images)

    def _random_items(self, count: int) -> Tensor:
        """Choose items at random, and none twice before all have been chosen."""
        order = torch.randperm(len(self._data), generator=self.random, device=self._device)
        return order.repeat(count // len(order) + 1)[:count].cpu()

    def _codes(self, items: Tensor) -> Tensor:
        if self._latents is None:
            return self._space.encode(self._data.crops.middle(items))
        return self._latents[items]


def _as_bytes(ink: Tensor) -> Tensor:
    return (255 * ink).round().byte().cpu()
