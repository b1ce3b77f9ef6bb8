"""Telling print from handwriting: its letters repeat exactly, and stand on a straight line."""

import cv2
import numpy as np

from writerid_bench.arrays import Image, Indices, Mask, standardise_rows
from writerid_bench.imaging.marks import Marks, grown, summed

LETTER_HEIGHTS = 8, 110
MAX_LETTERS = 3000
"""Every pair of letters is compared, so print beyond this many letters is not found."""
GRID, TWIN_CORRELATION = 12, 0.9
LINE_WINDOW = 600, 28
PRINTED_FRACTION, FEWEST_PRINTED = 0.45, 6
"""In such a window of print, this fraction and this number of the letters are regular."""


def printed(image: Image, marks: Marks) -> Mask:
    """Return whether each mark is part of a level line of print."""
    sized = (marks.height >= LETTER_HEIGHTS[0]) & (marks.height <= LETTER_HEIGHTS[1])
    # Dots and bars look alike in any hand.
    shaped = (marks.width > 0.4 * marks.height) & (marks.area < 0.8 * marks.width * marks.height)
    letters = np.flatnonzero(sized & shaped)[:MAX_LETTERS]
    if len(letters) < FEWEST_PRINTED:
        return np.zeros_like(sized)
    regular = letters[_have_twins(image, marks, letters) & _are_aligned(marks, letters)]
    rows, columns = marks.top + marks.height // 2, marks.left + marks.width // 2
    of_regular, of_all = (
        summed(marks.map_of(rows[each], columns[each]), *LINE_WINDOW) for each in (regular, letters)
    )
    lines = of_regular >= np.maximum(FEWEST_PRINTED, PRINTED_FRACTION * of_all)
    # A line's other letters and its punctuation go with it, but not the writing that fills a form.
    lines = grown(lines, 200, 12) & grown(
        marks.map_of(rows[regular], columns[regular]) > 0, 200, 44
    )
    tallest = 2.2 * np.quantile(marks.height[regular], 0.9) if len(regular) else 0
    return np.asarray((marks.height <= tallest) & (marks.mean(marks.at_ink(lines)) > 0.6))


def _have_twins(image: Image, marks: Marks, letters: Indices) -> Mask:
    """Return whether each of these marks has the size and the shape of another of them."""
    left, top, width, height = (
        each[letters, None].astype(np.float32)
        for each in (marks.left, marks.top, marks.width, marks.height)
    )
    down, across = (np.indices((GRID, GRID), np.float32).reshape(2, -1) + 0.5) / GRID
    x, y = left + across * width - 0.5, top + down * height - 0.5
    shapes = standardise_rows(np.float32(1) * cv2.remap(image, x, y, cv2.INTER_LINEAR))
    first, second = np.nonzero(shapes @ shapes.T > TWIN_CORRELATION * GRID**2)
    sizes = np.hstack([width, height])
    same = (first != second) & (np.abs(sizes[first] - sizes[second]).max(axis=1) <= 1)
    return np.bincount(first[same], minlength=len(letters)) > 0


def _are_aligned(marks: Marks, letters: Indices) -> Mask:
    """Return whether each of these marks ends within a pixel of the same row as two near it."""
    left, bottom = marks.left[letters], (marks.top + marks.height)[letters]
    reach = 4 * marks.height[letters]
    # In this order, the marks that end in one row and start within a range are consecutive.
    stride = left.max() + 2 * reach.max() + 1
    places = np.sort(bottom * stride + left)
    around = (bottom + np.c_[[-1, 0, 1]]) * stride + left
    near = np.searchsorted(places, around + reach) - np.searchsorted(places, around - reach)
    return np.asarray(near.sum(axis=0) > 2)
