"""The contour-hinge feature at several leg lengths."""

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.features.legs import count_legs
from writerid_bench.imaging.contours import Tracing

STEPS = (2, 4, 8, 16)
BINS = 16


def hinges(tracing: Tracing) -> Indices:
    """(lengths, BINS x BINS). The pairs are ordered, which tells convex ink from concave."""
    return np.stack([count_legs(tracing, steps, BINS, BINS).ravel() for steps in STEPS])
