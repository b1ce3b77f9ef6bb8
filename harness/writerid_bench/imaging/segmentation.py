"""Finding the handwriting on a page, and cutting it into pieces.

The images here are normalised: dark ink on white paper, with lines about 100 pixels apart.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Matrix
from writerid_bench.imaging.clutter import clutter
from writerid_bench.imaging.marks import Marks

Window = tuple[slice, slice]
"""The rows and the columns of a rectangle, as in `image[window]`."""

INK_LEVEL = 185
"""Pixels that are no lighter than this are ink."""
SHORTEST_PAGE = 400
"""Ink that spans fewer rows than this is a word or a line."""
MOST_CLUTTER = 0.95
HALO = 11

PIECE_WIDTH, PIECE_HEIGHT = 520, 240
WIDEST_WORD = 760
"""Writing without a gap between words stays whole up to this width."""
WORD_GAP, BLANK_GAP = 25, 110
TALLEST_UNCUT, SHORTEST_LINE = 100, 36
LINE_DRIFT = 60
DEEP_VALLEY = 0.45
"""Lines are cut apart at a row with at most this fraction of the ink of the rows around it."""
LEAST_INK, THINNEST_PIECE = 120, 12
"""A piece with fewer pixels of ink, or a shorter side, is a stray dot, a dash or a stroke's tip."""


def handwriting_only(image: Image) -> Image:
    """Return a page with stamps, print, edges, specks and show-through whitened.

    A word or a line is returned as it is, and so is a page on which next to nothing would be left.
    """
    if len(image) < SHORTEST_PAGE or cv2.boundingRect(ink := _ink(image))[3] < SHORTEST_PAGE:
        return image
    marks = Marks.of(ink)
    found = clutter(image, marks)
    if found.mean() > MOST_CLUTTER:
        return image
    ink[marks.rows[found], marks.columns[found]] = 0
    # Strokes keep their soft edges and hairlines, which are lighter than ink.
    kept = cv2.dilate(ink, np.ones((HALO, HALO), np.uint8))
    kept[marks.rows[found], marks.columns[found]] = 0
    return np.asarray(cv2.copyTo(image, kept, np.full_like(image, 255)), np.uint8)


def pieces_of(image: Image) -> list[Window]:
    """Return tight windows that hold the writing without overlap, line by line from the left.

    A piece is part of a line, cut between words where it can be. There is always at least one:
    a word is one piece, and a blank image has one in its corner.
    """
    ink = _ink(image)
    left, top, width, height = cv2.boundingRect(ink)
    whole = np.s_[top : top + height, left : left + width]
    if not width:
        return [np.s_[0 : min(len(image), SHORTEST_LINE), 0 : min(image.shape[1], SHORTEST_LINE)]]
    if width <= PIECE_WIDTH and height <= PIECE_HEIGHT:
        return [whole]
    return _in_reading_order(list(_cut(cv2.integral(ink), *whole))) or [whole]


def words_of(piece: Image) -> list[Image]:
    """Cut part of a line at its gaps between words. It stays whole if that leaves only specks."""
    inked = np.flatnonzero(profile := _ink(piece).sum(axis=0))
    runs = np.split(inked, np.flatnonzero(np.diff(inked) > WORD_GAP) + 1)
    words = [piece[:, run[0] : run[-1] + 1] for run in runs if profile[run].sum() >= LEAST_INK]
    return words or [piece]


def _ink(image: Image) -> Any:
    return cv2.threshold(image, INK_LEVEL, 1, cv2.THRESH_BINARY_INV)[1]


def _cut(sums: NDArray[Any], rows: slice, columns: slice) -> Iterator[Window]:
    """Cut a window in two until its parts are pieces (an X-Y cut), given the ink's integral image.

    Lines that slope or touch leave no clear row across the page, but do across a part of it.
    """
    corners = sums[rows.start : rows.stop + 1, columns.start : columns.stop + 1]
    by_row, by_column = np.diff(corners[:, -1] - corners[:, 0]), np.diff(corners[-1] - corners[0])
    if by_row.sum() < LEAST_INK:
        return
    (rows, by_row), (columns, by_column) = _trimmed(rows, by_row), _trimmed(columns, by_column)
    row, depth = _line_gap(by_row)
    if depth > DEEP_VALLEY and (column := _word_gap(by_column)):
        for part in _halves(columns, column):
            yield from _cut(sums, rows, part)
    elif depth <= DEEP_VALLEY or len(by_row) > PIECE_HEIGHT:
        for part in _halves(rows, row):
            yield from _cut(sums, part, columns)
    elif min(len(by_row), len(by_column)) >= THINNEST_PIECE:
        yield rows, columns


def _trimmed(span: slice, profile: Matrix) -> tuple[slice, Matrix]:
    first, last = np.flatnonzero(profile)[[0, -1]].tolist()
    return slice(span.start + first, span.start + last + 1), profile[first : last + 1]


def _halves(span: slice, at: int) -> tuple[slice, slice]:
    return slice(span.start, span.start + at), slice(span.start + at, span.stop)


def _line_gap(profile: Matrix) -> tuple[int, float]:
    """Return the best row to cut at, and its ink as a fraction of the lesser peak beside it."""
    if len(profile) <= TALLEST_UNCUT:
        return 0, 1
    smooth = _smoothed(profile, 15)
    peaks = np.minimum(np.maximum.accumulate(smooth), np.maximum.accumulate(smooth[::-1])[::-1])
    # The constant keeps a few dots or loops from counting as a line of their own.
    depths = (smooth + 14) / (peaks + 14)
    row = SHORTEST_LINE + _lowest(depths[SHORTEST_LINE:-SHORTEST_LINE], 0.1)
    return row, float(depths[row])


def _word_gap(profile: Matrix) -> int:
    """Return the best column to cut at, or 0 if the writing should stay whole."""
    width = len(profile)
    inked = np.flatnonzero(profile)
    gaps = np.diff(inked, append=width)
    if gaps.max() > BLANK_GAP:
        return int(inked[gaps.argmax()]) + 1
    if width <= (PIECE_WIDTH if gaps.max() > WORD_GAP else WIDEST_WORD):
        return 0
    # The widest gap is lowest after smoothing, and the raw profile keeps the cut off any stroke.
    margin = width // 4
    cost = (_smoothed(profile, 41) + profile)[margin:-margin]
    return margin + _lowest(cost / profile.mean(), 0.1)


def _smoothed(profile: Matrix, length: int) -> Matrix:
    return np.convolve(profile, np.full(length, 1 / length), "same")


def _lowest(costs: Matrix, off_centre: float) -> int:
    """Return the place of the lowest cost, after adding up to `off_centre` towards the ends."""
    return int(np.argmin(costs + np.abs(np.arange(len(costs)) * 2 / len(costs) - 1) * off_centre))


def _in_reading_order(pieces: list[Window]) -> list[Window]:
    """Chain the pieces into lines from the left, following any slope, and order the lines."""
    lines: list[list[Window]] = []
    for piece in sorted(pieces, key=lambda piece: piece[1].start):
        line = min(lines, key=lambda line: _step(line[-1], piece), default=None)
        if line and _step(line[-1], piece) < LINE_DRIFT:
            line.append(piece)
        else:
            lines.append([piece])
    lines.sort(key=lambda line: sum(rows.start + rows.stop for rows, _ in line) / len(line))
    return [piece for line in lines for piece in line]


def _step(before: Window, after: Window) -> float:
    """Return how far the middle of a line moves between two pieces, if one can follow the other."""
    if after[1].start < before[1].stop:
        return np.inf
    return float(abs(after[0].start + after[0].stop - before[0].start - before[0].stop) / 2)
