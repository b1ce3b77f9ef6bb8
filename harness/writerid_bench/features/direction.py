"""The contour-direction feature (Bulacu and Schomaker, 2007), at the 36 bins of Dey et al."""

from writerid_bench.arrays import Indices
from writerid_bench.features.legs import count_legs
from writerid_bench.imaging.contours import Tracing

STEPS = 10
BINS = 36


def direction(tracing: Tracing) -> Indices:
    """Counts of leg directions over half a turn, since a stroke's two sides run opposite ways."""
    counts = count_legs(tracing, STEPS, 2 * BINS, 1)
    return counts[:BINS, 0] + counts[BINS:, 0]
