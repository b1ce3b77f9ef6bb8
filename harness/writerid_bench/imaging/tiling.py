"""Cutting an image of any size into tiles that a backbone can take."""

import math
from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask, even_slices, evenly_spaced_rows
from writerid_bench.imaging.ink import centred, crop_to_ink
from writerid_bench.imaging.normalisation import padded_pieces

MARGIN = 6
MAX_SIDE = 1024
MAX_AREA = 400_000
"""A network describes at most about this many pixels of a page, which is some 35 words."""
NORMALISING_SCALES = (0.25, 2)
SIDE_MULTIPLE = 32
"""A tile's sides are multiples of this, since convolutions are compiled anew for each shape."""


def some_pieces(image: Image) -> list[Image]:
    """Cut a normalised image into pieces, and keep evenly spaced ones of about MAX_AREA in all."""
    pieces = padded_pieces(image)
    fraction = MAX_AREA / sum(piece.size for piece in pieces)
    return [
        pieces[each] for each in evenly_spaced_rows(len(pieces), math.ceil(fraction * len(pieces)))
    ]


def tiles_of(
    image: Image, scale: float, spread: float | None, size: tuple[int, int] | None
) -> Iterator[Image]:
    """Yield tiles that together hold all of an image's ink, each as (2, height, width).

    The channels are darkness and ink. The image is resized by `scale`, and with `spread` also so
    that its ink has that vertical standard deviation. Tiles are padded to `size` if it is given.
    """
    grey, ink = crop_to_ink(image, MARGIN)
    if spread:
        scale *= _normalising_scale(ink, spread)
    shape = [max(1, round(side * scale)) for side in grey.shape]
    darkness = _resized(255 - grey, shape, cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA)
    inked = _resized(255 * ink.view(np.uint8), shape, cv2.INTER_AREA)
    for window in product(*map(_tile_slices, shape, size or (MAX_SIDE, MAX_SIDE))):
        if inked[window].any():
            sides = size or [side + -side % SIDE_MULTIPLE for side in inked[window].shape]
            yield np.stack([centred(layer[window], *sides) for layer in (darkness, inked)])


def _normalising_scale(ink: Mask, spread: float) -> float:
    """Return the scale at which the ink has a vertical standard deviation of `spread`."""
    moments = cv2.moments(ink.view(np.uint8))
    deviation = math.sqrt(max(moments["mu02"] / max(moments["m00"], 1), 1))
    return float(np.clip(spread / deviation, *NORMALISING_SCALES))


def _resized(image: Image, shape: list[int], interpolation: int) -> Image:
    return np.asarray(cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation))


def _tile_slices(length: int, longest: int) -> list[slice]:
    return even_slices(length, math.ceil(length / longest))
