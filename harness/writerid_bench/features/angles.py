"""The 36 contour angles of Bhardwaj et al."""

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices
from writerid_bench.imaging.contours import Points, Tracing

MASKS = (3, 4, 5)


def angles(tracing: Tracing) -> Indices:
    """8, 12 and 16 bins: where the contour leaves a mask of 3, 4 and 5 pixels around each point.

    A mask's width counts its centre. Each pixel of its upper periphery is a bin, anticlockwise
    from the right; an edge that points downwards counts as its opposite.
    """
    return np.concatenate([_count(tracing.points, tracing.bounds, mask - 1) for mask in MASKS])


@njit(cache=True)
def _count(points: Points, bounds: Indices, reach: int) -> Indices:
    counts = np.zeros(4 * reach, np.int64)
    for contour in range(len(bounds) - 1):
        first, end = bounds[contour], bounds[contour + 1]
        for centre in range(first, end):
            other = centre
            for _ in range(end - first - 1):
                other = other + 1 if other + 1 < end else first
                right = points[other, 0] - points[centre, 0]
                up = points[centre, 1] - points[other, 1]
                if max(abs(right), abs(up)) == reach:
                    if up < 0 or (up == 0 and right < 0):
                        right, up = -right, -up
                    if right == reach:
                        counts[up] += 1
                    elif up == reach:
                        counts[2 * reach - right] += 1
                    else:
                        counts[4 * reach - up] += 1
                    break
    return counts
