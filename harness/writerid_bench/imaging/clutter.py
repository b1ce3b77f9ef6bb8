"""Detecting what lies on a normalised page besides its handwriting."""

from typing import Any

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask, Matrix
from writerid_bench.imaging.marks import CELL, Marks, greatest, grown, summed
from writerid_bench.imaging.printed_text import printed

TINT_LEVEL = 225
STAMP_SIDE, STAMP_COVER, STAMP_OVER_WRITING = 76, 0.55, 1.9
"""A stamp or blot tints this fraction of such a square, and so many times more than writing."""
FRAME_SIDES = 100, 700
FAINT = 0.5
"""Show-through is nowhere darker than this fraction of the page's usual stroke."""
WRITING_WINDOW = 140, 36
FEW_CROSSINGS, LEAST_SPREAD = 0.5, 48
"""Such a window of writing has this fraction of the page's usual strokes, in so many columns."""
SMALL_BLOCK = 0.02
"""Marks that lie apart are dirt or a note if they are this fraction of the main block of text."""
LONG_MARK, TALLEST_WORD, LONGEST_WORD = 120, 260, 900


def clutter(image: Image, marks: Marks) -> Mask:
    """Return, for each pixel of ink, whether it is clearly not handwriting."""
    found = _tinted(image, marks) | _ringed(marks)
    found |= (_faint(image, marks) | printed(image, marks))[marks.owners]
    return found if found.all() else found | _strays(marks, ~found)


def _tinted(image: Image, marks: Marks) -> Mask:
    """Find the pixels of ink in engraved stamps, seals and blots, which tint most of the paper."""
    tint = cv2.threshold(image, TINT_LEVEL, 255, cv2.THRESH_BINARY_INV)[1]
    tint = cv2.copyMakeBorder(tint, 0, -len(tint) % CELL, 0, -tint.shape[1] % CELL, 0)
    cells = cv2.resize(tint, marks.cells[::-1], interpolation=cv2.INTER_AREA)
    cover = summed(cells / np.float32(255), STAMP_SIDE, STAMP_SIDE) / (STAMP_SIDE / CELL) ** 2
    # The lower quartile is of writing even where stamps hold most of the ink.
    usual = np.quantile(marks.at_ink(cover)[::7], 0.25)
    dense = cover > max(STAMP_COVER, STAMP_OVER_WRITING * usual)
    return marks.at_ink(grown(dense, STAMP_SIDE + 32, STAMP_SIDE + 32))


def _ringed(marks: Marks) -> Mask:
    """Find the pixels of ink in round stamps, whose frame is a truer ellipse than a pen draws."""
    sides = np.stack([marks.width, marks.height])
    sized = (sides.min(axis=0) > FRAME_SIDES[0]) & (sides.max(axis=0) < FRAME_SIDES[1])
    inside = np.zeros(marks.cells, np.uint8)
    pixels = np.flatnonzero(sized[marks.owners])
    points = np.stack([marks.columns[pixels], marks.rows[pixels]], axis=1).astype(np.int32)
    owners = marks.owners[pixels]
    for mark in np.flatnonzero(sized):
        hull = cv2.convexHull(own := points[owners == mark])
        if _is_ellipse(hull, own):
            cv2.fillConvexPoly(inside, hull // CELL, 1)
    return marks.at_ink(grown(inside > 0, 12, 12))


def _is_ellipse(hull: Any, points: Any) -> bool:
    """Return whether a mark's convex hull is an ellipse, with ink nearly all along it."""
    box = cv2.minAreaRect(hull)[1]
    filled = cv2.contourArea(hull) / max(box[0] * box[1], 1)
    if min(box) < 0.7 * FRAME_SIDES[0] or abs(filled - np.pi / 4) > 0.03:
        return False
    left, top, width, height = cv2.boundingRect(hull)
    ink, outline = np.zeros((2, height, width), np.uint8)
    ink[points[:, 1] - top, points[:, 0] - left] = 1
    cv2.polylines(outline, [hull - np.array((left, top), np.int32)], True, 1)
    return bool(cv2.dilate(ink, np.ones((5, 5), np.uint8))[outline > 0].mean() > 0.9)


def _faint(image: Image, marks: Marks) -> Mask:
    """Find the marks that are show-through or dirt: faint, and not among darker strokes."""
    darkness = 255 - image[marks.rows, marks.columns].astype(np.int64)
    darkest = greatest(darkness, marks.owners)
    faint = darkest < FAINT * np.median(darkest[marks.owners[::7]])
    # A hairline breaks into faint marks, each close to a dark one.
    near = grown(marks.counts(~faint[marks.owners]) > 0, 20, 20)
    return faint & (marks.mean(marks.at_ink(near)) < 0.5)


def _strays(marks: Marks, kept: Mask) -> Mask:
    """Find the pixels of ink in edges, folds, long pen lines and specks away from the writing.

    A row through writing crosses many strokes, spread along it. A row through an edge crosses few,
    or only in one place.
    """
    starts = marks.counts(kept & (np.diff(marks.columns, prepend=-2) != 1))
    crossings = summed(starts, *WRITING_WINDOW)
    spread = summed(grown(starts > 0, CELL, WRITING_WINDOW[1]), WRITING_WINDOW[0], CELL) * CELL
    usual = np.median(marks.at_ink(crossings)[kept][::7])
    core = (crossings > FEW_CROSSINGS * usual) & (spread > LEAST_SPREAD)
    core &= _large_blocks(grown(core, 160, 100), starts)
    inside = marks.at_ink(grown(core, 28, 44))
    nearby = marks.mean(marks.at_ink(grown(core, 180, 100))) > 0
    long = np.maximum(marks.width, marks.height) > LONG_MARK
    stray = ~nearby | (long & (marks.mean(inside) < 0.4))
    # A line that runs into words makes one huge mark with them.
    huge = (marks.height > TALLEST_WORD) | (marks.width > LONGEST_WORD)
    return np.where(huge[marks.owners], ~inside, stray[marks.owners])


def _large_blocks(cells: Mask, strokes: Matrix) -> Mask:
    """Return the connected parts of a map's mask that are not small, by their number of strokes."""
    blocks = cv2.connectedComponents(cells.view(np.uint8))[1].astype(np.int64)
    sizes = np.bincount(blocks.ravel(), (strokes * cells).ravel())
    return np.asarray((sizes > SMALL_BLOCK * sizes.max())[blocks])
