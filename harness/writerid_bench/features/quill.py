"""The Quill feature (Brink et al., 2012): the width of the ink against its direction."""

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices, Mask
from writerid_bench.imaging.bitmaps import Points
from writerid_bench.imaging.contours import Tracing

STEPS = 4
BINS = 16
WIDEST = 16


def quill(tracing: Tracing) -> Indices:
    """Counts of contour points by direction, then by the ink's width of 1 to 16 pixels there.

    The direction is that of the chord between the points four steps either side.
    """
    return _count(tracing.ink, tracing.points, tracing.bounds).ravel()


@njit(cache=True)
def _count(ink: Mask, points: Points, bounds: Indices) -> Indices:
    counts = np.zeros((BINS, WIDEST), np.int64)
    for contour in range(len(bounds) - 1):
        first, length = bounds[contour], bounds[contour + 1] - bounds[contour]
        for place in range(length if length > 2 * STEPS else 0):
            ahead, behind = first + (place + STEPS) % length, first + (place - STEPS) % length
            right, down = points[ahead, 0] - points[behind, 0], points[ahead, 1] - points[behind, 1]
            if right or down:
                chord = np.hypot(right, down)
                x, y = points[first + place, 0], points[first + place, 1]
                # Outer and inner contours alike are traced with the ink on their left.
                width = _width(ink, x, y, down / chord, -right / chord)
                counts[round(np.arctan2(-down, right) / (2 * np.pi) * BINS) % BINS, width - 1] += 1
    return counts


@njit(cache=True)
def _width(ink: Mask, x: int, y: int, right: float, down: float) -> int:
    for width in range(1, WIDEST):
        column, row = round(x + width * right), round(y + width * down)
        if not (0 <= row < ink.shape[0] and 0 <= column < ink.shape[1] and ink[row, column]):
            return width
    return WIDEST
