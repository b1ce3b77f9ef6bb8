"""The run-length feature, at the 120 bins of Dey et al."""

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices, Mask
from writerid_bench.imaging.contours import Tracing

LONGEST = 60


def run_length(tracing: Tracing) -> Indices:
    """Counts of horizontal, then vertical, ink runs of 1 to 60 pixels. Longer runs count as 60."""
    return _count(tracing.ink).ravel()


@njit(cache=True)
def _count(ink: Mask) -> Indices:
    height, width = ink.shape
    counts = np.zeros((2, LONGEST), np.int64)
    down = np.zeros(width, np.int64)
    for y in range(height):
        across = 0
        for x in range(width):
            if ink[y, x]:
                across += 1
                down[x] += 1
                if x + 1 == width or not ink[y, x + 1]:
                    counts[0, min(across, LONGEST) - 1] += 1
                    across = 0
                if y + 1 == height or not ink[y + 1, x]:
                    counts[1, min(down[x], LONGEST) - 1] += 1
                    down[x] = 0
    return counts
