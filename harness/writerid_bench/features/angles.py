"""The 36 contour angles of Bhardwaj et al."""

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.imaging.bitmaps import overlaps
from writerid_bench.imaging.contours import Tracing

MASKS = (3, 4, 5)


def _periphery(mask: int) -> list[tuple[int, int]]:
    """Offsets (right, up) of a mask's upper edge, anticlockwise. Its width counts its centre."""
    reach = mask - 1
    return [
        *((reach, up) for up in range(reach)),
        *((right, reach) for right in range(reach, -reach, -1)),
        *((-reach, up) for up in range(reach, 0, -1)),
    ]


RIGHT, UP = np.array([offset for mask in MASKS for offset in _periphery(mask)]).T


def angles(tracing: Tracing) -> Indices:
    """8, 12 and 16 bins: how often a contour pixel has another at each place on a mask's edge."""
    # Seen from the earlier pixel of each pair.
    return overlaps(tracing.outlined, np.abs(UP * tracing.stride - RIGHT))
