"""Whole words in the generator's frame, and the codes that it works on: patches or VAE latents."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from writerid_bench.arrays import Image, Mask
from writerid_bench.imaging.ink import centred, crop_to_ink, scaled
from writerid_bench.methods.diffusion_encoder.method import VAE_FILES
from writerid_bench.nn.device import visible_device

FRAME = (64, 128)
FITTING_FRACTION = 0.7
"""All words are resized by one factor, at which this fraction of them fit the frame."""
SMALLEST_SCALE = 0.3
"""A sample that would have to shrink further, as a line would, is shown only in part."""
PATCH = 8
FAINTEST_INK = 48
REACH = 6
"""The distance from a stroke, in pixels, that takes three quarters of the range of the paper."""
OFFSET, CONTRAST = 0.7, 0.6
"""Codes are centred, and faint beside the noise, so that more of the schedule decides the shape."""
AT_ONCE = 32


@dataclass(frozen=True)
class Words:
    """Samples centred in the frame, at one scale as far as they fit, so that size still tells."""

    ink: Tensor
    """(samples, 1, height, width) bytes, from 0 for paper to 255 for black ink."""
    whole: Mask
    """Whether the frame holds all of each sample."""
    scale: float

    @classmethod
    def of(cls, images: Iterable[Image]) -> Self:
        """Frame grey images."""
        crops = [255 - crop_to_ink(image, 2)[0] for image in images]
        fitted = np.min(np.divide(FRAME, [crop.shape for crop in crops]), axis=1)
        scale = float(np.clip(np.quantile(fitted, 1 - FITTING_FRACTION), SMALLEST_SCALE, 1))
        factors = fitted.clip(SMALLEST_SCALE, scale)
        frames = [_inkiest(scaled(crop, f, f)) for crop, f in zip(crops, factors, strict=True)]
        return cls(torch.from_numpy(np.stack(frames))[:, None], fitted >= SMALLEST_SCALE, scale)

    @staticmethod
    def images(ink: Tensor, scale: float) -> list[Image]:
        """Return framed words as grey images of their original size."""
        return [scaled(255 - each, 1 / scale, 1 / scale) for each in ink[:, 0].numpy()]


def _inkiest(ink: Image) -> Image:
    """Return the part of the frame's size whose rows, and then columns, hold the most ink."""
    ink = centred(ink, *FRAME)
    for side in FRAME:
        start = np.convolve(ink.sum(axis=1), np.ones(side), "valid").argmax()
        ink = ink[start : start + side].T
    return ink


class Patches:
    """Encodes words as square patches of their ink, less each pixel's distance from a stroke.

    Thin strokes at uncertain places average to a blur, but their distances average to a stroke.
    """

    def encode(self, ink: Tensor) -> Tensor:
        """Return the codes of framed words."""
        paper = (ink[:, 0] < FAINTEST_INK).byte().numpy()
        distances = np.stack([cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in paper])
        skirts = torch.from_numpy(np.tanh((distances[:, None] - 1).clip(0) / REACH))
        return pixel_unshuffle(CONTRAST * (ink / 255 - skirts + OFFSET), PATCH).half()

    def decode(self, codes: Tensor) -> Tensor:
        """Return the framed words that these codes stand for."""
        return as_bytes(self.ink_of(self.as_pixels(codes)))

    @staticmethod
    def as_pixels(codes: Tensor) -> Tensor:
        """Lay codes out as (words, 1, height, width)."""
        return pixel_shuffle(codes, PATCH)

    @staticmethod
    def ink_of(pixels: Tensor) -> Tensor:
        """Return the ink, from 0 to 1, of codes that are laid out as pixels."""
        return (pixels / CONTRAST - OFFSET).clamp(min=0)

    def clamped(self, codes: Tensor) -> Tensor:
        """Return the nearest codes that lie between distant paper and black."""
        return codes.clamp(CONTRAST * (OFFSET - 1), CONTRAST * (OFFSET + 1))


class Latents(Patches):
    """Encodes words into the latent space of a frozen diffusers VAE."""

    def __init__(self, files: Mapping[str, Path]) -> None:
        from diffusers.models.autoencoders.autoencoder_kl import AutoencoderKL

        with TemporaryDirectory() as folder:
            # On a worker the two files need not lie together, nor keep their names.
            for name, file in VAE_FILES.items():
                Path(folder, file).symlink_to(files[name].resolve())
            vae: Any = AutoencoderKL.from_pretrained(folder, low_cpu_mem_usage=False)
        self._device, self._scale = visible_device(), vae.config.scaling_factor
        self._vae = vae.to(self._device).eval().requires_grad_(False)

    def encode(self, ink: Tensor) -> Tensor:
        greys = (1 - each.to(self._device) / 127.5 for each in ink.split(AT_ONCE))
        latents = (self._vae.encode(g.expand(-1, 3, -1, -1)).latent_dist.mode() for g in greys)
        return torch.cat([(self._scale * each).half().cpu() for each in latents])

    def decode(self, codes: Tensor) -> Tensor:
        latents = (each.to(self._device) / self._scale for each in codes.split(AT_ONCE))
        greys = (self._vae.decode(each).sample.mean(1, keepdim=True) for each in latents)
        return torch.cat([as_bytes((1 - each) / 2).cpu() for each in greys])

    def clamped(self, codes: Tensor) -> Tensor:
        return codes


def code_space(files: Mapping[str, Path]) -> Patches:
    """Return the latents of the VAE among these files, or patches of pixels if there is none."""
    return Latents(files) if "vae" in files else Patches()


def as_bytes(ink: Tensor) -> Tensor:
    """Return ink from 0 to 1 as bytes."""
    return (255 * ink.clamp(0, 1)).round().byte()
