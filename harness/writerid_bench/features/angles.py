"""The 36 contour angles of Bhardwaj et al."""

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices
from writerid_bench.imaging.contours import Points, Tracing

MASKS = (3, 4, 5)
MARGIN = max(MASKS) - 1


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
    height, width = tracing.ink.shape
    return _count(tracing.points, height, width, OFFSETS)


@njit(cache=True)
def _count(points: Points, height: int, width: int, offsets: Indices) -> Indices:
    stride = width + 2 * MARGIN
    contour = np.zeros((height + MARGIN) * stride, np.uint8)
    places = np.empty(len(points), np.int64)
    found = 0
    for point in range(len(points)):
        # The outline of a thin stroke passes its pixels twice; each counts once.
        places[found] = place = (points[point, 1] + MARGIN) * stride + points[point, 0] + MARGIN
        found += contour[place] == 0
        contour[place] = 1

    counts = np.zeros(len(offsets), np.int64)
    for bin_ in range(len(offsets)):
        shift = offsets[bin_, 0] - offsets[bin_, 1] * stride
        count = 0
        for place in places[:found]:
            count += contour[np.uint64(place + shift)]
        counts[bin_] = count
    return counts
