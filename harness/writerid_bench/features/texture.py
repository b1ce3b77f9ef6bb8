"""The texture descriptor, which joins multi-scale hinges, Quill and local binary patterns."""

from collections.abc import Iterable

import cv2
import numpy as np
from numba import njit

from writerid_bench.arrays import Arrays, Image, Indices, Mask, Matrix
from writerid_bench.imaging.contours import Points, Tracing, count_legs, trace
from writerid_bench.imaging.ink import crop_to_ink

HINGE_SCALES = (2, 4, 8, 16)
HINGE_BINS = 16

QUILL_STEPS = 4
QUILL_BINS = 16
WIDEST_STROKE = 16

RADII = np.array([1, 2, 4, 8])
TURNS = np.arange(8) * np.pi / 4
CIRCLES = np.rint(RADII[:, None, None] * np.c_[-np.sin(TURNS), np.cos(TURNS)]).astype(np.int64)
"""(radii, 8, 2): rows and columns from the centre, anticlockwise from the right."""
REACH = int(RADII.max())

MARGIN = 8


def multiscale_hinge(tracing: Tracing) -> Indices:
    """Return a hinge histogram for each of four leg lengths, as (4, 256).

    The pairs of directions are ordered, which tells convex ink from concave.
    """
    return np.stack(
        [count_legs(tracing, steps, HINGE_BINS, HINGE_BINS).ravel() for steps in HINGE_SCALES]
    )


def quill(tracing: Tracing) -> Indices:
    """Return the Quill histogram: contour points by direction, then by ink width up to 16 pixels.

    The direction is that of the chord between the points four steps either side.
    """
    return _count_quills(tracing.ink, tracing.points, tracing.bounds).ravel()


@njit(cache=True)
def _count_quills(ink: Mask, points: Points, bounds: Indices) -> Indices:
    counts = np.zeros((QUILL_BINS, WIDEST_STROKE), np.int64)
    for contour in range(len(bounds) - 1):
        first, length = bounds[contour], bounds[contour + 1] - bounds[contour]
        for index in range(length if length > 2 * QUILL_STEPS else 0):
            ahead, behind = (
                first + (index + QUILL_STEPS) % length,
                first + (index - QUILL_STEPS) % length,
            )
            right, down = points[ahead, 0] - points[behind, 0], points[ahead, 1] - points[behind, 1]
            if right or down:
                chord = np.hypot(right, down)
                x, y = points[first + index, 0], points[first + index, 1]
                # Outer and inner contours alike are traced with the ink on their left.
                width = _width(ink, x, y, down / chord, -right / chord)
                counts[
                    round(np.arctan2(-down, right) / (2 * np.pi) * QUILL_BINS) % QUILL_BINS,
                    width - 1,
                ] += 1
    return counts


@njit(cache=True)
def _width(ink: Mask, x: int, y: int, right: float, down: float) -> int:
    for width in range(1, WIDEST_STROKE):
        column, row = round(x + width * right), round(y + width * down)
        if not (0 <= row < ink.shape[0] and 0 <= column < ink.shape[1] and ink[row, column]):
            return width
    return WIDEST_STROKE


def local_binary_patterns(image: Image, ink: Mask) -> Indices:
    """Return histograms of which of a pixel's 8 neighbours are lighter, as (2 x radii, 256).

    Those of the ink come first, then those of the paper at its edge. An equal neighbour counts as
    the centre's own kind, so a binary image has patterns too.
    """
    near = cv2.dilate(ink.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    padded = cv2.copyMakeBorder(image, REACH, REACH, REACH, REACH, cv2.BORDER_REPLICATE)
    return _count_patterns(np.asarray(padded), ink, near).reshape(-1, 256)


@njit(cache=True)
def _count_patterns(padded: Image, ink: Mask, near: Mask) -> Indices:
    counts = np.zeros((2, len(CIRCLES), 256), np.int64)
    for y in range(ink.shape[0]):
        for x in range(ink.shape[1]):
            if not near[y, x]:
                continue
            paper = 0 if ink[y, x] else 1
            level = np.int64(padded[y + REACH, x + REACH]) - paper
            for radius in range(len(CIRCLES)):
                pattern = 0
                for bit in range(8):
                    down, right = CIRCLES[radius, bit, 0], CIRCLES[radius, bit, 1]
                    pattern |= (padded[y + REACH + down, x + REACH + right] > level) << bit
                counts[paper, radius, pattern] += 1
    return counts


def describe_texture(images: Iterable[Image]) -> Arrays:
    """Return `texture`, a row per image with the root frequencies of 13 histograms of 256 bins."""
    return {"texture": np.stack([_texture(image) for image in images])}


def _texture(image: Image) -> Matrix:
    grey, _ = crop_to_ink(image, MARGIN)
    tracing = trace(grey)
    counts = np.vstack(
        [multiscale_hinge(tracing), quill(tracing), local_binary_patterns(grey, tracing.ink)]
    )
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))
    return np.asarray(roots.ravel(), np.float16)
