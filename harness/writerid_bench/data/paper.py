"""Telling empty paper from handwriting, and taking the paper away."""

import cv2
import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.imaging.ink import ink_of

PLAIN_CONTRAST = 128
"""No grain of paper spans so many grey levels, so most images need no closer look."""
FAINTEST_INK = 8
INK_OVER_GRAIN = 4
SMALLEST_SIDE = 24
"""A crop of a dot or a dash may hold no paper to compare its ink with."""


def is_blank(image: Image) -> bool:
    """Whether nothing stands out from the paper's shading, noise and compression artefacts."""
    contrast = int(image.max()) - int(image.min())
    if contrast >= PLAIN_CONTRAST or min(image.shape) < SMALLEST_SIDE:
        return contrast == 0
    levels = image.astype(np.float32)
    # A stroke outlives a small blur, which noise does not. A wide one leaves only the shading.
    strokes = np.abs(cv2.blur(levels, (3, 3)) - cv2.blur(levels, (31, 31)))
    variance = cv2.blur(levels**2, (5, 5)) - cv2.blur(levels, (5, 5)) ** 2
    # The quietest quarter of any image is paper.
    grain = np.sqrt(np.quantile(variance[::3, ::3], 0.25).clip(0))
    return bool(strokes.max() < max(FAINTEST_INK, INK_OVER_GRAIN * grain))


def binarised(image: Image) -> Image:
    """Black on white."""
    return np.where(ink_of(image), np.uint8(0), np.uint8(255))
