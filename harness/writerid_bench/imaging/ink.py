"""Telling ink from paper."""

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask


def ink_of(image: Image) -> Mask:
    """Otsu's binarisation."""
    _, ink = cv2.threshold(image, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    return ink.view(np.bool_)
