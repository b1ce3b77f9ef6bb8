"""Directions of the legs that join contour points a fixed number of steps apart."""

from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from writerid_bench.arrays import Indices
from writerid_bench.imaging.contours import Points, Tracing

Bins = NDArray[np.uint16]


def count_legs(tracing: Tracing, steps: int, ahead: int, behind: int) -> Indices:
    """(ahead, behind): contour points by their two legs' directions, in so many bins of a turn.

    Points are left out where a leg ends on its own start, or the contour is too short for both.
    """
    counts = np.zeros((ahead + 1, behind + 1), np.int64)
    _count(counts, tracing.points, tracing.bounds, steps, _bins(steps, ahead), _bins(steps, behind))
    return counts[:-1, :-1]


@cache
def _bins(steps: int, bins: int) -> Bins:
    """Of each offset, row by row, anticlockwise from the right. The offset 0 has a spare bin."""
    down, right = np.mgrid[-steps : steps + 1, -steps : steps + 1]
    turns = np.arctan2(-down, right) / (2 * np.pi)
    # The nudge keeps axes and diagonals, which lie on bin edges, out of rounding's hands.
    table = np.floor(turns * bins + 1e-9).astype(np.int64) % bins
    table[steps, steps] = bins
    return np.asarray(table.ravel(), np.uint16)


@njit(cache=True)
def _count(
    counts: Indices, points: Points, bounds: Indices, steps: int, ahead: Bins, behind: Bins
) -> None:
    places = points[:, 1] * (2 * steps + 1) + points[:, 0]
    for contour in range(len(bounds) - 1):
        own = places[bounds[contour] : bounds[contour + 1]]
        for at in range(len(own) if len(own) > 2 * steps else 0):
            # Negative indices go round the contour.
            corner = own[at] - len(ahead) // 2
            forth, back = own[at + steps - len(own)] - corner, own[at - steps] - corner
            counts[ahead[np.uint64(forth)], behind[np.uint64(back)]] += 1
