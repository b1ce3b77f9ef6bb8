"""Showing new images to a model in black and white, if its dataset was binarised."""

from writerid_bench.arrays import Image
from writerid_bench.imaging.cleaning import cleaned
from writerid_bench.imaging.ink import binarised
from writerid_bench.methods.base import Method
from writerid_bench.methods.capture_blind import normalises


def binarised_for(method: Method, image: Image) -> Image:
    """Return an image in black and white, for a method that was trained on such images.

    One threshold would turn uneven light into ink, which no normalisation can undo. So a method
    that normalises has the light, the border and any rules removed first.
    """
    return binarised(cleaned(image) if normalises(method) else image)
