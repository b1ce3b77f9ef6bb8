"""Telling handwriting from drawings, noise and photographs, and measuring how much there is.

The tests look at the image alone, so they serve every method. Each errs towards handwriting,
because a model can still answer that none of its writers wrote an image that passes.
"""

import math
from typing import Any

import cv2
import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.imaging.borders import without_border
from writerid_bench.imaging.cleaning import WIDEST_STROKE, is_negative
from writerid_bench.imaging.ink import scaled
from writerid_bench.imaging.normalisation import (
    FEWEST_STROKES,
    MANY_STROKES,
    USUAL_SIZE,
    has_handwriting,
    normalise,
    writing_size,
)
from writerid_bench.imaging.segmentation import INK_LEVEL

UNLIKE_AMOUNTS = math.log(3)
"""A calibration says little of an amount of writing whose logarithm is this far from its own."""

LARGEST_LETTER = 4 * USUAL_SIZE
SMALLEST_OUTLINE = 12
"""The radius of the largest circle within a closed outline, in pixels. A letter's loop has less."""
MANY_MARKS, SHORTEST_STROKE = 50, 3.2
"""A stroke is at least this many times as long as it is wide, and a speck is not."""
ROUGHEST_PAPER = 0.23
"""How much the paper beside the strokes may vary, as a fraction of their own contrast."""
SMALLEST_PICTURE, MAX_PIXELS = 40_000, 2_000_000
"""These are areas, in pixels."""


def amount_of_writing(scan: Scan) -> float:
    """Return roughly how many strokes a scan holds: about 10 in a word, and 100 in a line."""
    return max(1.0, writing_size(normalise(scan.image, np.array(scan.dpi)))[1])


def screened_amount(scan: Scan) -> float:
    """Return `amount_of_writing`, or raise `UnusableImage` if the scan is not of handwriting."""
    page = normalise(scan.image, np.array(scan.dpi))
    # A sheet with only rules, a border or specks on it is not blank until they are removed.
    if not has_handwriting(page):
        raise UnusableImage("no handwriting found")
    (size, strokes), ink = writing_size(page), (page <= INK_LEVEL).view(np.uint8)
    if strokes <= FEWEST_STROKES and (size > LARGEST_LETTER or _is_outline(ink)):
        raise UnusableImage("not handwriting: a simple shape")
    # A tight crop of a word shows too little paper to judge.
    is_word = scan.image.size < SMALLEST_PICTURE and strokes <= MANY_STROKES
    if _is_specks(ink) or (not is_word and _roughness(scan.image) > ROUGHEST_PAPER):
        raise UnusableImage("not handwriting: noise or a picture, without strokes on plain paper")
    return max(1.0, strokes)


def _is_outline(ink: Image) -> bool:
    """Return whether the ink runs along its own convex hull, as that of a circle or a box does."""
    ink = np.pad(ink, 1)
    hull = cv2.fillConvexPoly(np.zeros_like(ink), cv2.convexHull(cv2.findNonZero(ink)), 1)
    depths = cv2.distanceTransform(hull, cv2.DIST_L2, 3)
    return bool(depths.max() >= max(SMALLEST_OUTLINE, 2 * np.quantile(depths[ink > 0], 0.95)))


def _is_specks(ink: Image) -> bool:
    """Return whether most of the ink lies in many marks that are too stubby to be strokes."""
    *_, widths, heights, areas = cv2.connectedComponentsWithStats(ink)[2][1:].T
    stubby = np.maximum(widths, heights) ** 2 < SHORTEST_STROKE * areas
    return len(areas) >= MANY_MARKS and bool(np.average(stubby, weights=areas) > 0.7)


def _roughness(image: Image) -> float:
    """Return how much the ground beside the thin dark marks varies, relative to their contrast."""
    factor = min(1, (MAX_PIXELS / image.size) ** 0.5)
    image = scaled(image, factor, factor)
    grey = cv2.blur(without_border(255 - image if is_negative(image) else image), (3, 3))
    paper: Any = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _box(WIDEST_STROKE))
    darkness = paper - grey
    marks: Any = cv2.threshold(darkness, 0, 1, cv2.THRESH_OTSU)[1]
    beside = cv2.dilate(marks, _box(15)) > cv2.dilate(marks, _box(5))
    if not beside.any():
        return float(marks.any())
    contrast = darkness[marks > 0]
    # Uneven light makes the paper's brightness slope, and an object's edge makes it bend.
    bends = np.pad(paper.astype(np.float32), WIDEST_STROKE, "reflect", reflect_type="odd")
    bends -= cv2.blur(bends, (WIDEST_STROKE, WIDEST_STROKE))
    bends = cv2.morphologyEx(bends, cv2.MORPH_GRADIENT, _box(WIDEST_STROKE))
    inner = slice(WIDEST_STROKE, -WIDEST_STROKE)
    # The lower quartile lets a desk or a border surround the sheet.
    unevenness = np.quantile(bends[inner, inner][marks > 0] / contrast, 0.25)
    return float(unevenness + np.median(darkness[beside]) / np.median(contrast))


def _box(side: int) -> Image:
    return np.ones((side, side), np.uint8)
