"""The denoiser, whose own encoder is the backbone, so that its loss reaches every feature."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers.models.embeddings import get_timestep_embedding
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle

NOISE_LEVELS = 1000
INK_MEAN, INK_DEVIATION = 0.1, 0.2
"""Ink from 0 to 1 is standardised by these before it is noised."""
PATCH = 4
"""The decoder works on patches of this many pixels a side."""
LEVEL_FEATURES = 32


def noise_scheduler() -> Any:
    """Return the diffusers scheduler that the denoiser and the generator share.

    Both predict the image rather than the noise, which a narrow network could not carry through.
    """
    return DDIMScheduler(
        NOISE_LEVELS,
        beta_schedule="squaredcos_cap_v2",
        prediction_type="sample",
        clip_sample=False,
        timestep_spacing="trailing",
    )


def standardised(ink: Tensor) -> Tensor:
    """Return ink from 0 to 1 on the scale of the noise."""
    return (ink - INK_MEAN) / INK_DEVIATION


def as_ink(values: Tensor) -> Tensor:
    """Undo `standardised`."""
    return values * INK_DEVIATION + INK_MEAN


class Noising:
    """Noises crops to random levels, up to a fraction of the scheduler's."""

    def __init__(self, fraction: float, shape: Sequence[int], device: torch.device) -> None:
        self._levels, self._shape = max(1, round(fraction * NOISE_LEVELS)), tuple(shape)
        self._scheduler, self._device = noise_scheduler(), device
        self.random = torch.Generator(device)
        """A generator of its own, so that the encoder gets the same crops without noise."""

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Draw a level and the noise for each of that many crops."""
        options: dict[str, Any] = {"generator": self.random, "device": self._device}
        levels = torch.randint(self._levels, (count,), **options)
        return levels, torch.randn((count, *self._shape), **options)

    def apply(self, values: Tensor, levels: Tensor, noise: Tensor) -> Tensor:
        """Return standardised crops noised as drawn."""
        noised: Tensor = self._scheduler.add_noise(values, noise, levels)
        return noised

    def applied_to_first(self, ink: Tensor, levels: Tensor, noise: Tensor) -> Tensor:
        """Return crops of ink from 0 to 1, with as many of the first noised as have been drawn."""
        noised = self.apply(standardised(ink[: len(levels)]), levels, noise)
        return torch.cat([as_ink(noised), ink[len(levels) :]])


class Decoder(nn.Module):
    """Predicts clean crops from the backbone's maps of noised ones, from the deepest map upwards.

    It never sees the crops themselves. The noise level and a style shift and scale every block.
    """

    def __init__(self, channels: Sequence[int], width: int, embedding: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(nn.Linear(each, width) for each in channels)
        self.condition = nn.Sequential(
            nn.Linear(LEVEL_FEATURES + embedding, 4 * width),
            nn.SiLU(),
            nn.Linear(4 * width, 4 * width),
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), nn.Conv2d(width, width, 3, padding=1)) for _ in range(2)
        )
        self.pixels = nn.Conv2d(width, PATCH**2, 1)

    def forward(
        self, maps: Sequence[Tensor], levels: Tensor, styles: Tensor, size: Sequence[int]
    ) -> Tensor:
        """Return standardised crops of that size, from (crops, rows, columns, channels) maps."""
        grid = [side // PATCH for side in size]
        projected = (lateral(each) for lateral, each in zip(self.laterals, maps, strict=True))
        hidden = torch.stack(
            [interpolate(each.permute(0, 3, 1, 2), grid, mode="bilinear") for each in projected]
        ).sum(0)
        given = torch.cat([get_timestep_embedding(levels, LEVEL_FEATURES), styles], dim=1)
        shifts = self.condition(given)[..., None, None].chunk(4, dim=1)
        for block, scale, shift in zip(self.blocks, shifts[::2], shifts[1::2], strict=True):
            hidden = hidden + block(hidden * (1 + scale) + shift)
        return pixel_shuffle(self.pixels(hidden), PATCH)
