"""The one contour pass that all handcrafted features share.

The outlines are those of OpenCV's `findContours`, which takes three times as long to find them.
"""

from dataclasses import dataclass

import numpy as np

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.bitmaps import Bitmap, Points, outlines
from writerid_bench.imaging.ink import ink_of

MARGIN = 4
"""Rows and columns of paper around a bitmap's ink, as far as any feature looks."""


@dataclass(frozen=True)
class Tracing:
    """An image's ink and its closed, 8-connected outlines, outer and inner, laid end to end."""

    ink: Mask
    points: Points
    bounds: Indices
    """(contours + 1,): contour i is `points[bounds[i]:bounds[i + 1]]`."""
    stride: int
    """From one row of the bitmaps to the next."""
    inked: Bitmap
    outlined: Bitmap


def trace(image: Image) -> Tracing:
    ink, (height, width) = ink_of(image), image.shape
    stride = (width + 2 * MARGIN + 63) // 64 * 64
    padded = np.zeros((height + 2 * MARGIN + 1, stride), np.uint8)
    padded[MARGIN : MARGIN + height, MARGIN : MARGIN + width] = ink.view(np.uint8)
    inked = np.packbits(padded, bitorder="little").view(np.uint64)
    points, bounds, outlined = outlines(padded.ravel(), inked, stride, MARGIN)
    return Tracing(ink, points, bounds, stride, inked, outlined)
