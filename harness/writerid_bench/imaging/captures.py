"""Simulating other scanners, cameras, pens and papers on an image of handwriting."""

import math
import zlib
from typing import Any

import cv2
import numpy as np
from pydantic import Field

from writerid_bench.arrays import Image, Matrix
from writerid_bench.imaging.ink import binarised, rotated, scaled
from writerid_bench.settings import Settings

NO_DPI = np.full(2, np.nan)
USUAL_DPI = 300
"""The resolution that an image without a usable tag is taken to have."""
RULE_SPACING, RULE_WIDTH, RULE_BRIGHTNESS = 90, 2, 0.55
DESK_LEVEL = 35


class Capture(Settings):
    """Another way to capture the same handwriting. Lengths are in pixels of the original image."""

    pen: float = Field(0.0, ge=-4, le=16)
    """Widens every stroke by this many pixels, or narrows it if negative."""
    ruled: bool = False
    """Draws the grey lines of ruled paper, 90 pixels apart."""
    rotation: float = Field(0.0, ge=-45, le=45)
    """Turns the image anticlockwise by this many degrees."""
    border: int = Field(0, ge=0, le=1000)
    """Surrounds the image with a dark border of this width, as a desk or an open scanner does."""
    blur: float = Field(0.0, ge=0, le=20)
    """The standard deviation of a Gaussian blur."""
    resolution: float = Field(1.0, ge=0.1, le=4)
    """Resizes the image by this factor."""
    tagged: bool = True
    """Whether the captured file states its true resolution. An untagged original has 300 dpi."""
    gamma: float = Field(1.0, ge=0.2, le=5)
    """Raises the grey levels, from 0 to 1, to this power. Above 1, the ink gets darker."""
    lighting: float = Field(0.0, ge=0, lt=1)
    """Dims the light unevenly, by up to this fraction."""
    noise: float = Field(0.0, ge=0, le=64)
    """The standard deviation of Gaussian noise, in grey levels."""
    bilevel: bool = False
    """Leaves only black and white, by Otsu's threshold."""
    negative: bool = False
    """Inverts the grey levels, as microfilm does."""
    jpeg: int | None = Field(None, ge=1, le=100)
    """Compresses the image as a JPEG of this quality."""

    def apply(self, image: Image) -> Image:
        """Return the captured image. Its pixels seed any noise, so every call gives the same."""
        rng = np.random.default_rng(zlib.crc32(np.ascontiguousarray(image).data))
        page: Any = _with_pen(image, self.pen) if self.pen else image
        if self.ruled:
            rows = (np.arange(len(page)) + rng.integers(RULE_SPACING)) % RULE_SPACING < RULE_WIDTH
            page = _as_image(page * np.where(rows, RULE_BRIGHTNESS, 1)[:, None])
        if self.rotation:
            page = rotated(page, self.rotation, int(np.quantile(page[::2, ::2], 0.7)))
        if self.border:
            page = np.pad(page, self.border, constant_values=DESK_LEVEL)
        if self.blur:
            page = cv2.GaussianBlur(page, (0, 0), self.blur)
        page = scaled(page, self.resolution, self.resolution)
        if self.gamma != 1:
            page = cv2.LUT(page, _as_image(255 * np.linspace(0, 1, 256) ** self.gamma))
        if self.lighting:
            page = _as_image(page * (1 - self.lighting * _shadow(page.shape, rng)))
        if self.noise:
            page = _as_image(page + self.noise * rng.standard_normal(page.shape, np.float32))
        if self.bilevel:
            page = binarised(page)
        if self.negative:
            page = 255 - page
        if self.jpeg:
            _, content = cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg])
            page = cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)
        return np.asarray(page, np.uint8)

    def dpi(self, dpi: Matrix) -> Matrix:
        """Return the captured file's resolution tags, given the original's. NaN means no tag."""
        if not self.tagged:
            return NO_DPI
        return dpi if self.resolution == 1 else self.resolution * np.nan_to_num(dpi, nan=USUAL_DPI)


NAMED_CAPTURES = {
    "200dpi": Capture(resolution=2 / 3),
    "600dpi": Capture(resolution=2),
    "jpeg": Capture(jpeg=50),
    "bilevel": Capture(bilevel=True),
    "thick_pen": Capture(pen=2),
    "photo": Capture(
        rotation=1.5, blur=0.8, resolution=0.85, tagged=False, lighting=0.45, noise=4, jpeg=80
    ),
    "half_size": Capture(resolution=0.5, tagged=False),
    "double_size": Capture(resolution=2, tagged=False),
    "blur": Capture(blur=1.5),
    "noise": Capture(noise=12),
    "shadow": Capture(lighting=0.6),
    "rotated": Capture(rotation=4),
    "negative": Capture(negative=True),
    "dark_border": Capture(border=40),
    "ruled": Capture(ruled=True),
}
STANDARD_CAPTURES = ("200dpi", "600dpi", "jpeg", "bilevel", "thick_pen", "photo")
"""The captures over which the leaderboard takes its mean."""


def random_capture(rng: np.random.Generator) -> Capture:
    """Draw a capture for a training copy.

    It never has uneven light, rotation, rules, a border or a negative, so tests of those are of
    kinds that training has not seen.
    """

    def sometimes(chance: float, value: float) -> float:
        return value * (rng.random() < chance)

    return Capture(
        pen=sometimes(0.5, rng.uniform(-1, 3)),
        blur=sometimes(0.5, rng.uniform(0.3, 1.5)),
        resolution=math.exp(rng.uniform(-0.25, 0.25)),
        tagged=False,
        gamma=math.exp(rng.uniform(-0.5, 0.5)),
        noise=sometimes(0.5, rng.uniform(0, 8)),
        bilevel=rng.random() < 0.2,
        jpeg=int(sometimes(0.4, int(rng.integers(30, 90)))) or None,
    )


def _with_pen(image: Image, pixels: float) -> Image:
    """Blend the two nearest whole numbers of one-pixel steps, each of which adds two in width."""
    step = cv2.erode if pixels > 0 else cv2.dilate
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    whole, part = divmod(abs(pixels) / 2, 1)
    less = step(image, cross, iterations=int(whole))
    return np.asarray(cv2.addWeighted(less, 1 - part, step(less, cross), part, 0), np.uint8)


def _shadow(shape: tuple[int, ...], rng: np.random.Generator) -> Matrix:
    """Return a smooth random field from 0 to 1, with a light and a dark spot every 600 pixels."""
    coarse = rng.random([2 + side // 600 for side in shape], np.float32)
    coarse = (coarse - coarse.min()) / np.ptp(coarse)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_LINEAR))


def _as_image(levels: Matrix) -> Image:
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)
