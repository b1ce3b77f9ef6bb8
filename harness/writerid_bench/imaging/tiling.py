"""Cutting a sample of any size into pieces that a backbone can take."""

import math
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask, even_slices
from writerid_bench.imaging.ink import centred, cut_to_ink

MARGIN = 6
LONGEST = 1024
LEVELLING_LIMITS = (0.25, 2)
GRAIN = 32
"""Sides are multiples of this, since the convolutions are compiled anew for each shape."""


def tiles_of(
    image: Image, scale: float, spread: float | None, size: tuple[int, int] | None
) -> Iterator[Image]:
    """(2, height, width): darkness and ink. They hold all the ink once, in `size` if given."""
    grey, ink = cut_to_ink(image, MARGIN)
    if spread:
        scale *= _levelling(ink, spread)
    shape = [max(1, round(side * scale)) for side in grey.shape]
    darkness = _resized(255 - grey, shape, cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA)
    inked = _resized(255 * ink.view(np.uint8), shape, cv2.INTER_AREA)
    for window in product(*map(_cuts, shape, size or (LONGEST, LONGEST))):
        if inked[window].any():
            sides = size or [side + -side % GRAIN for side in inked[window].shape]
            yield np.stack([centred(layer[window], *sides) for layer in (darkness, inked)])


def _levelling(ink: Mask, spread: float) -> float:
    """The scale at which the ink's rows have that deviation."""
    moments = cv2.moments(ink.view(np.uint8))
    deviation = math.sqrt(max(moments["mu02"] / max(moments["m00"], 1), 1))
    return float(np.clip(spread / deviation, *LEVELLING_LIMITS))


def _resized(image: Image, shape: list[int], interpolation: int) -> Image:
    return np.asarray(cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation))


def _cuts(length: int, longest: int) -> list[slice]:
    count = math.ceil(length / longest)
    return even_slices(length, count)
