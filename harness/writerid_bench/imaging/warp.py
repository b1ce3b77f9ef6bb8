"""The elastic warp of Dey et al. (supplement, equations 1 to 4)."""

import math
import zlib
from functools import lru_cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from writerid_bench.arrays import Image
from writerid_bench.settings import Settings

SMALLEST_FIELD = (512, 2048)


class Warp(Settings):
    """An elastic distortion of an image. Both values are in pixels of the source image."""

    alpha: float = Field(0.0, ge=0, le=10_000)
    """The factor that scales the warp's random displacement field. 0 means no warp."""
    sigma: float | None = Field(None, ge=0.5, le=100)
    """The standard deviation of the Gaussian that smooths the warp's displacement field. It is
    needed unless alpha is 0."""

    @model_validator(mode="before")
    @classmethod
    def _drop_sigma_without_alpha(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("alpha") == 0:
            return given | {"sigma": None}
        return given

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.alpha == 0) != (self.sigma is None):
            raise ValueError("a warp needs alpha and sigma, such as {alpha: 30, sigma: 5}")
        return self

    def __str__(self) -> str:
        return f"{self.alpha:g}/{self.sigma:g}" if self.alpha else "none"

    @property
    def strength(self) -> float:
        """The warp's root mean square displacement along one axis, in pixels."""
        return self.alpha / (self.sigma * math.sqrt(12 * math.pi)) if self.sigma else 0.0

    def apply(self, image: Image) -> Image:
        """Return the warped image. Its own pixels seed the field, so every call gives the same."""
        if not self.alpha:
            return image
        rng = np.random.default_rng(zlib.crc32(np.ascontiguousarray(image).data))
        height, width = image.shape
        # Smoothing costs ten times the remap. The field is stationary, so a random window of one
        # large field has the distribution of a fresh one, and none of a blur's edge effects.
        field = self.field(*map(_field_side, image.shape, SMALLEST_FIELD))
        top = rng.integers(field.shape[0] - height)
        left = rng.integers(field.shape[1] - width)
        shifts = field[top : top + height, left : left + width]
        flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        warped = cv2.remap(image, shifts, None, flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.uint8)

    def dpi(self, dpi: NDArray[Any]) -> NDArray[Any]:
        """Return the resolution tags of what `apply` gives, as (2,). A warp leaves them alone."""
        return dpi

    @lru_cache(maxsize=6)  # noqa: B019 - a warp is two numbers, and the cache is bounded
    def field(self, height: int, width: int, seed: int = 0) -> NDArray[np.float32]:
        """Return a random displacement field as (height, width, 2): dx and dy of equation 1."""
        sigma = self.sigma or 1.0
        margin = math.ceil(4 * sigma)
        shape = (height + 2 * margin, width + 2 * margin, 2)
        noise = 2 * np.random.default_rng(seed).random(shape, np.float32) - 1
        smooth = cv2.GaussianBlur(noise, (2 * margin + 1, 2 * margin + 1), sigma)
        return np.asarray(self.alpha * smooth[margin:-margin, margin:-margin], np.float32)


def by_strength(warp: Warp) -> tuple[float, float]:
    """Return a sort key that orders warps from the weakest to the strongest."""
    return warp.strength, warp.alpha


def _field_side(length: int, smallest: int) -> int:
    """Return a side for a field that is larger than the image, and shared by similar images."""
    return smallest * math.ceil(1.25 * length / smallest)


NO_WARP = Warp()
