"""Directions of the legs that join contour points a fixed number of steps apart."""

from functools import cache

import numpy as np
from numba import njit

from writerid_bench.arrays import Indices
from writerid_bench.imaging.contours import Points, Tracing


def leg_directions(tracing: Tracing, steps: int, bins: int) -> Indices:
    """(2, legs): the bins, of a full turn, of the legs ahead of and behind each contour point.

    Points are left out where a leg ends on its own start, or the contour is too short for both.
    """
    return _look_up(tracing.points, tracing.bounds, steps, _table(steps, bins))


@cache
def _table(steps: int, bins: int) -> Indices:
    """The bin of each offset (dy + steps, dx + steps), anticlockwise from the right."""
    down, right = np.mgrid[-steps : steps + 1, -steps : steps + 1]
    turns = np.arctan2(-down, right) / (2 * np.pi)
    # The nudge keeps axes and diagonals, which lie on bin edges, out of rounding's hands.
    table: Indices = np.floor(turns * bins + 1e-9).astype(np.int64) % bins
    table[steps, steps] = -1
    return table


@njit(cache=True)
def _look_up(points: Points, bounds: Indices, steps: int, table: Indices) -> Indices:
    directions = np.empty((2, len(points)), np.int64)
    found = 0
    for contour in range(len(bounds) - 1):
        first, end = bounds[contour], bounds[contour + 1]
        length = end - first
        if length <= 2 * steps:
            continue
        for centre in range(first, end):
            ahead = centre + steps if centre + steps < end else centre + steps - length
            behind = centre - steps if centre - steps >= first else centre - steps + length
            x, y = points[centre, 0] - steps, points[centre, 1] - steps
            directions[0, found] = table[points[ahead, 1] - y, points[ahead, 0] - x]
            directions[1, found] = table[points[behind, 1] - y, points[behind, 0] - x]
            found += min(directions[0, found], directions[1, found]) >= 0
    return directions[:, :found]
