"""Choosing the part of a line or a page that a figure shows."""

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask, Matrix
from writerid_bench.imaging.ink import ink_mask, scaled
from writerid_bench.imaging.normalisation import levelled
from writerid_bench.imaging.segmentation import INK_LEVEL, SHORTEST_PAGE, handwriting_only

CELL = 8
"""Strokes are counted in squares of this many pixels."""
LETTER = 96
"""The side, in pixels, of the squares in which the density of strokes is capped."""
NEARLY_BEST = 0.98
LARGE_PAGE = 1400
"""A page whose sides have this many pixels is cleaned at half its size, in half the time."""


def excerpt_of(image: Image, dpi: Matrix, height: int, width: int) -> Image:
    """Return the part of an image, of at most this size, that is fullest of writing.

    A page's stamps, print and edges do not count. The part is as it was scanned.
    """
    if len(image) <= height and image.shape[1] <= width:
        return image
    ink = _handwriting(image, dpi) if len(image) >= SHORTEST_PAGE else ink_mask(image)
    # Levelling turns a page by a few degrees at most, so a place on it stays about where it was.
    strokes = _strokes(ink, -(-image.shape[0] // CELL), -(-image.shape[1] // CELL))
    if (nearby := _mean(strokes, LETTER, LETTER)).any():
        # A stamp that was missed is denser than writing, and loses by that.
        usual = np.median(nearby[nearby > 0.1 * nearby.max()])
        strokes = np.minimum(nearby, 3 * usual - nearby).clip(0, usual)
    # The main text has more writing around it than a note or a signature has.
    sums = _mean(strokes, height, width) * _mean(strokes, 3 * height, 3 * width // 2)
    # Where many windows hold the same writing, the middle one of them has it in its centre.
    best = np.argwhere(sums >= NEARLY_BEST * sums.max())
    row, column = best[np.square(best - best.mean(axis=0)).sum(axis=1).argmin()] * CELL
    return image[_around(row, height, image.shape[0]), _around(column, width, image.shape[1])]


def _handwriting(page: Image, dpi: Matrix) -> Mask:
    if min(page.shape) >= LARGE_PAGE:
        page, dpi = scaled(page, 0.5, 0.5), dpi / 2
    return handwriting_only(levelled(page, dpi)) <= INK_LEVEL


def _strokes(ink: Mask, rows: int, columns: int) -> Matrix:
    """Count the left edges of ink on a grid, so that a blot or a line across weighs little."""
    edges = (ink & ~np.roll(ink, 1, axis=1)).astype(np.float32)
    return np.asarray(cv2.resize(edges, (columns, rows), interpolation=cv2.INTER_AREA))


def _mean(grid: Matrix, height: int, width: int) -> Matrix:
    """Return the mean of a grid in a window around each cell. The window's size is in pixels."""
    window = max(1, width // CELL), max(1, height // CELL)
    return np.asarray(cv2.boxFilter(grid, -1, window, borderType=cv2.BORDER_CONSTANT))


def _around(middle: int, length: int, limit: int) -> slice:
    start = max(0, min(middle - length // 2, limit - length))
    return slice(start, start + length)
