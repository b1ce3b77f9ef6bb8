"""A diffusion model of handwriting, conditioned on a style embedding and on text."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers.models.unets.unet_2d_condition import UNet2DConditionModel
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Generator, Tensor, nn
from torch.nn.functional import mse_loss

TEXT_BYTES = 32
NOISE_LEVELS = 1000
SAMPLING_STEPS = 10


def tokens_of(texts: Sequence[str]) -> Tensor:
    """(texts, TEXT_BYTES): UTF-8 bytes, which serve every script, padded with zeros."""
    padded = b"".join(text.encode()[:TEXT_BYTES].ljust(TEXT_BYTES, b"\0") for text in texts)
    return torch.frombuffer(bytearray(padded), dtype=torch.uint8).view(-1, TEXT_BYTES).long()


class Denoiser(nn.Module):
    """Style shifts and scales every block, as the noise level does. Text is attended to."""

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
        text = self.letters(tokens) + self.positions
        clean: Tensor = self.unet(noisy, levels, text, class_labels=styles).sample
        return clean

    def loss(self, clean: Tensor, styles: Tensor, tokens: Tensor, random: Generator) -> Tensor:
        levels = torch.randint(NOISE_LEVELS, (len(clean),), generator=random, device=clean.device)
        noisy = self.scheduler.add_noise(clean, _noise(clean, random), levels)
        return mse_loss(self(noisy, levels, styles, tokens), clean)

    @torch.no_grad()
    def sample(
        self, start: Tensor, noise: float, styles: Tensor, tokens: Tensor, random: Generator
    ) -> Tensor:
        """Denoise `start` from a share of the schedule. At 1, only its shape is used."""
        self.scheduler.set_timesteps(SAMPLING_STEPS, start.device)
        levels = self.scheduler.timesteps[-max(1, round(noise * SAMPLING_STEPS)) :]
        codes = _noise(start, random)
        if noise < 1:
            codes = self.scheduler.add_noise(start, codes, levels[:1])
        for level in levels:
            codes = self.scheduler.step(
                self(codes, level, styles, tokens), level, codes
            ).prev_sample
        return codes


def _noise(like: Tensor, random: Generator) -> Tensor:
    return torch.randn(like.shape, generator=random, device=like.device)
