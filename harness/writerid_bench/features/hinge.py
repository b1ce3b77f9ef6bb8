"""The contour-hinge feature (Bulacu and Schomaker, 2007), at the 780 bins of Dey et al."""

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.features.legs import count_legs
from writerid_bench.imaging.contours import Tracing

STEPS = 10
BINS = 40
UNORDERED_PAIRS = ~np.tri(BINS, dtype=bool)


def hinge(tracing: Tracing) -> Indices:
    """Counts of the unordered pairs of different directions that two legs take from one point."""
    ordered = count_legs(tracing, STEPS, BINS, BINS)
    return np.asarray((ordered + ordered.T)[UNORDERED_PAIRS])
