"""The run-length feature, at the 120 bins of Dey et al."""

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.imaging.bitmaps import runs
from writerid_bench.imaging.contours import Tracing

LONGEST = 60


def run_length(tracing: Tracing) -> Indices:
    """Counts of horizontal, then vertical, ink runs of 1 to 60 pixels. Longer runs count as 60."""
    return np.concatenate([runs(tracing.inked, step, LONGEST) for step in (1, tracing.stride)])
