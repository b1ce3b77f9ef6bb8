"""The one contour pass that all handcrafted features share."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.ink import ink_of

Points = NDArray[np.int32]
"""(points, 2): x to the right and y downwards."""


@dataclass(frozen=True)
class Tracing:
    """An image's ink and its closed, 8-connected outlines, outer and inner, laid end to end."""

    ink: Mask
    points: Points
    bounds: Indices
    """(contours + 1,): contour i is `points[bounds[i]:bounds[i + 1]]`."""


def trace(image: Image) -> Tracing:
    ink = ink_of(image)
    contours, _ = cv2.findContours(ink.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate([np.empty((0, 1, 2), np.int32), *contours], axis=None, dtype=np.int32)
    return Tracing(ink, points.reshape(-1, 2), np.cumsum([0, *map(len, contours)]))
