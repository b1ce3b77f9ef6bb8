"""Detecting what lies on a normalised page besides its handwriting."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from writerid_bench.arrays import Image, Indices, Mask, Matrix, standardise_rows

CELL = 4
"""Maps of a page have one value for each square of this side."""

STAMP_SIDE, STAMP_COVER, STAMP_OVER_WRITING = 76, 0.55, 1.9
"""A stamp or blot tints this fraction of such a square, and so many times more than writing."""
FEW_CROSSINGS = 0.4
"""Writing has at least this fraction of the page's usual number of upright strokes to a length."""
FAINT = 0.5
"""Show-through is nowhere darker than this fraction of the page's usual stroke."""
LONG_MARK, TALLEST_WORD, LONGEST_WORD = 150, 260, 900

GLYPH_HEIGHTS, GLYPH_GRID, MAX_GLYPHS = (10, 80), 12, 3000
TWIN_LIKENESS = 0.93
PRINTED_FRACTION, FEWEST_PRINTED = 0.4, 6


@dataclass(frozen=True)
class Marks:
    """The connected components of a page's ink. Each array of numbers has a value for each mark."""

    left: Indices
    top: Indices
    width: Indices
    height: Indices
    area: Indices
    rows: Indices
    columns: Indices
    owners: Indices
    """`rows`, `columns` and `owners` give the place and the mark of each pixel of ink."""

    @classmethod
    def of(cls, ink: Image) -> "Marks":
        """Find the marks in a mask of ink, which must not be empty."""
        count, labels = cv2.connectedComponents(ink)
        rows, columns = np.divmod(np.flatnonzero(ink.view(np.bool_)), ink.shape[1])
        owners = labels[rows, columns].astype(np.int64) - 1
        # OpenCV's own statistics visit the paper too, and take several times as long.
        left, top = (-_greatest(-each, owners, count - 1) for each in (columns, rows))
        right, bottom = (_greatest(each, owners, count - 1) + 1 for each in (columns, rows))
        area = np.bincount(owners)
        return cls(left, top, right - left, bottom - top, area, rows, columns, owners)

    def at_ink(self, cells: Any) -> Any:
        """Return a map's value at each pixel of ink."""
        return cells[self.rows // CELL, self.columns // CELL]

    def mean(self, values: Any) -> Matrix:
        """Return each mark's mean of a value that is given for each pixel of ink."""
        return np.bincount(self.owners, values) / self.area


def clutter(image: Image, marks: Marks) -> Mask:
    """Return, for each pixel of ink, whether it is clearly not handwriting."""
    found = _stamps(image, marks) | (_faint(image, marks) | _printed(image, marks))[marks.owners]
    return found if found.all() else found | _strays(image, marks, ~found)


def _stamps(image: Image, marks: Marks) -> Mask:
    """Find the pixels of ink in stamps, seals and blots, which leave little paper white."""
    cover = _blurred(_cells(cv2.threshold(image, 225, 255, cv2.THRESH_BINARY_INV)[1]), STAMP_SIDE)
    # The lower quartile is of writing even where stamps hold most of the ink.
    usual = np.quantile(marks.at_ink(cover)[::7], 0.25)
    dense = cover > max(STAMP_COVER * 255, STAMP_OVER_WRITING * usual)
    return marks.at_ink(_grown(dense, STAMP_SIDE + 16, STAMP_SIDE + 16))


def _faint(image: Image, marks: Marks) -> Mask:
    """Find the marks that are show-through or dirt: faint, and not among darker strokes."""
    darkness = 255 - image[marks.rows, marks.columns].astype(np.int64)
    darkest = _greatest(darkness, marks.owners, len(marks.area))
    faint = darkest < FAINT * np.median(darkest[marks.owners[::7]])
    # A hairline breaks into faint marks, each close to a dark one.
    near = _grown(_counts(image, marks, ~faint[marks.owners]) > 0, 20, 20)
    return faint & (marks.mean(marks.at_ink(near)) < 0.5)


def _strays(image: Image, marks: Marks, kept: Mask) -> Mask:
    """Find the pixels of ink in edges, folds, long pen lines and specks away from the writing.

    A row through writing crosses many strokes. One through a lone line crosses one, or none.
    """
    starts = np.diff(marks.columns, prepend=-2) != 1
    crossings = _blurred(_counts(image, marks, starts & kept), 140, 36)
    usual = np.median(marks.at_ink(crossings)[kept][::7])
    core = crossings > FEW_CROSSINGS * usual
    inside = marks.at_ink(_grown(core, 20, 44))
    nearby = marks.mean(marks.at_ink(_grown(core, 180, 120))) > 0
    long = np.maximum(marks.width, marks.height) > LONG_MARK
    stray = ~nearby | (long & (marks.mean(inside) < 0.25))
    # A line that runs into words makes one huge mark with them.
    huge = (marks.height > TALLEST_WORD) | (marks.width > LONGEST_WORD)
    return np.where(huge[marks.owners], ~inside, stray[marks.owners])


def _printed(image: Image, marks: Marks) -> Mask:
    """Find the marks in lines of print, in which most letters have an exact twin on the page."""
    least, most = GLYPH_HEIGHTS
    sized = (marks.height >= least) & (marks.height <= most)
    # Dots and bars look alike in any hand.
    shaped = (marks.width > 0.4 * marks.height) & (marks.area < 0.7 * marks.width * marks.height)
    glyphs = np.flatnonzero(sized & shaped & (marks.width < 2 * marks.height))[:MAX_GLYPHS]
    twinned = np.zeros(len(sized), np.bool_)
    if len(glyphs) >= FEWEST_PRINTED:
        twinned[glyphs] = _have_twins(image, marks, glyphs)
    if twinned.sum() < FEWEST_PRINTED:
        return np.zeros_like(sized)
    of_twins, of_all = (
        _blurred(_counts(image, marks, each[marks.owners]), 400, 28)
        for each in (twinned, sized | True)
    )
    middles = np.zeros_like(of_all)
    np.add.at(
        middles,
        (
            (marks.top + marks.height // 2)[twinned] // CELL,
            (marks.left + marks.width // 2)[twinned] // CELL,
        ),
        1,
    )
    many = cv2.boxFilter(middles, -1, (600 // CELL, 40 // CELL), normalize=False) >= FEWEST_PRINTED
    lines = _grown(many & (of_twins > PRINTED_FRACTION * of_all), 120, 12)
    return (marks.height <= most) & (marks.mean(marks.at_ink(lines)) > 0.7)


def _have_twins(image: Image, marks: Marks, glyphs: Indices) -> Mask:
    """Return whether each of these marks has the size and the shape of another of them."""
    left, top, width, height = (
        each[glyphs, None].astype(np.float32)
        for each in (marks.left, marks.top, marks.width, marks.height)
    )
    down, across = (
        np.indices((GLYPH_GRID, GLYPH_GRID), np.float32).reshape(2, -1) + 0.5
    ) / GLYPH_GRID
    places = left + across * width - 0.5, top + down * height - 0.5
    shapes = cv2.remap(cv2.blur(image, (3, 3)), *places, cv2.INTER_LINEAR).astype(np.float32)
    shapes = standardise_rows(shapes)
    first, second = np.nonzero(shapes @ shapes.T > TWIN_LIKENESS * GLYPH_GRID**2)
    sizes = np.hstack([width, height])
    same = (first != second) & (np.abs(sizes[first] - sizes[second]).max(axis=1) <= 1)
    return np.bincount(first[same], minlength=len(glyphs)) > 0


def _greatest(values: Indices, owners: Indices, count: int) -> Indices:
    greatest = np.full(count, values.min())
    np.maximum.at(greatest, owners, values)
    return greatest


def _cells(image: Any) -> Any:
    """Return the mean of each cell."""
    padded = cv2.copyMakeBorder(image, 0, -len(image) % CELL, 0, -image.shape[1] % CELL, 0)
    return cv2.resize(padded, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)


def _counts(image: Image, marks: Marks, chosen: Mask) -> Matrix:
    """Return the number of the chosen pixels of ink in each cell."""
    height, width = (-(-side // CELL) for side in image.shape)
    cells = marks.rows[chosen] // CELL * width + marks.columns[chosen] // CELL
    return np.bincount(cells, minlength=height * width).reshape(height, width).astype(np.float32)


def _blurred(cells: Any, width: int, height: int | None = None) -> Any:
    return cv2.blur(cells, (width // CELL | 1, (height or width) // CELL | 1))


def _grown(cells: Mask, width: int, height: int) -> Mask:
    box = np.ones((height // CELL | 1, width // CELL | 1), np.uint8)
    return cv2.dilate(cells.view(np.uint8), box) > 0
