"""The contour-hinge feature (Bulacu and Schomaker, 2007), at the 780 bins of Dey et al."""

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.features.legs import leg_directions
from writerid_bench.imaging.contours import Tracing

STEPS = 10
BINS = 40
UNORDERED_PAIRS = np.triu_indices(BINS, k=1)


def hinge(tracing: Tracing) -> Indices:
    """Counts of the unordered pairs of different directions that two legs take from one point."""
    ahead, behind = leg_directions(tracing, STEPS, BINS)
    ordered = np.bincount(ahead * BINS + behind, minlength=BINS**2).reshape(BINS, BINS)
    return (ordered + ordered.T)[UNORDERED_PAIRS]
