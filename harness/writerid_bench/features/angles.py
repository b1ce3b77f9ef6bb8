"""The 36 contour angles of Bhardwaj et al."""

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices
from writerid_bench.imaging.bitmaps import Bitmap, ones, window
from writerid_bench.imaging.contours import MARGIN, Tracing

MASKS = (3, 4, 5)


def _periphery(mask: int) -> list[tuple[int, int]]:
    """Offsets (right, up) of a mask's upper edge, anticlockwise. Its width counts its centre."""
    reach = mask - 1
    return [
        *((reach, up) for up in range(reach)),
        *((right, reach) for right in range(reach, -reach, -1)),
        *((-reach, up) for up in range(reach, 0, -1)),
    ]


OFFSETS = np.array([offset for mask in MASKS for offset in _periphery(mask)])


def angles(tracing: Tracing) -> Indices:
    """8, 12 and 16 bins: how often a contour pixel has another at each place on a mask's edge."""
    return _count(tracing.outlined, tracing.stride)


@njit(cache=True)
def _count(outlined: Bitmap, stride: int) -> Indices:
    counts = np.zeros(len(OFFSETS), np.int64)
    margin = MARGIN * stride // 64
    for bin_, (right, up) in enumerate(OFFSETS):
        # Seen from the other pixel of each pair, so that no window starts before the bitmap.
        shift, count = up * stride - right, 0
        for word in range(margin, len(outlined) - margin - 1):
            count += ones(outlined[np.uint64(word)] & window(outlined, word, shift))
        counts[bin_] = count
    return counts
