"""The run-length feature, at the 120 bins of Dey et al."""

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices
from writerid_bench.imaging.bitmaps import Bitmap, ones, window
from writerid_bench.imaging.contours import Tracing

LONGEST = 60


def run_length(tracing: Tracing) -> Indices:
    """Counts of horizontal, then vertical, ink runs of 1 to 60 pixels. Longer runs count as 60."""
    return _count(tracing.inked, tracing.stride).ravel()


@njit(cache=True)
def _count(inked: Bitmap, stride: int) -> Indices:
    """The runs that start in one word are followed together, until the last has ended."""
    counts = np.zeros((2, LONGEST), np.int64)
    for word in range(len(inked)):
        if not inked[word]:
            continue
        for axis, step in enumerate((1, stride)):
            running, length = inked[word] & ~window(inked, word, -step), 1
            while running and length < LONGEST:
                longer = running & window(inked, word, length * step)
                counts[axis, length - 1] += ones(running ^ longer)
                running, length = longer, length + 1
            counts[axis, LONGEST - 1] += ones(running)
    return counts
