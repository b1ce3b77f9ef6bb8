"""The contour-direction feature (Bulacu and Schomaker, 2007), at the 36 bins of Dey et al."""

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.features.legs import leg_directions
from writerid_bench.imaging.contours import Tracing

STEPS = 10
BINS = 36


def direction(tracing: Tracing) -> Indices:
    """Counts of leg directions over half a turn, since a stroke's two sides run opposite ways."""
    ahead, _ = leg_directions(tracing, STEPS, 2 * BINS)
    counts: Indices = np.bincount(ahead, minlength=2 * BINS).reshape(2, BINS).sum(axis=0)
    return counts
