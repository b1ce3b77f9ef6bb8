"""The one contour pass that all handcrafted features share.

The outlines are those of OpenCV's `findContours`, which alone takes longer than all four features.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.bitmaps import ONE, Bitmap, mark, ones, window
from writerid_bench.imaging.ink import ink_of

Points = NDArray[np.int32]
"""(points, 2): x to the right and y downwards."""

MARGIN = 4
"""Rows and columns of paper around a bitmap's ink, as far as any feature looks."""
RIGHT = np.array([1, 1, 0, -1, -1, -1, 0, 1, 0])
DOWN = np.array([0, -1, -1, -1, 0, 1, 1, 1, 0])
"""The moves to a pixel's neighbours, anticlockwise from the east, and last a lone pixel's."""
WEST, STAY = 4, 8


@dataclass(frozen=True)
class Tracing:
    """An image's ink and its closed, 8-connected outlines, outer and inner, laid end to end."""

    ink: Mask
    points: Points
    bounds: Indices
    """(contours + 1,): contour i is `points[bounds[i]:bounds[i + 1]]`."""
    stride: int
    """From one row of the bitmaps to the next."""
    inked: Bitmap
    outlined: Bitmap


def trace(image: Image) -> Tracing:
    ink, (height, width) = ink_of(image), image.shape
    stride = (width + 2 * MARGIN + 63) // 64 * 64
    padded = np.zeros((height + 2 * MARGIN + 1, stride), np.uint8)
    padded[MARGIN : MARGIN + height, MARGIN : MARGIN + width] = ink.view(np.uint8)
    inked = np.packbits(padded, bitorder="little").view(np.uint64)
    points, bounds, outlined = _follow(padded.ravel(), inked, stride, TURNS)
    return Tracing(ink, points, bounds, stride, inked, outlined)


def _turn(arrival: int, neighbours: int) -> tuple[int, bool]:
    """The move to the first ink anticlockwise from the last pixel, and if it passes the west."""
    sweep = [(arrival + 5 + step) % 8 for step in range(8)]
    move = next((each for each in sweep if neighbours >> each & 1), STAY)
    return move, move == STAY or WEST in sweep[: sweep.index(move)]


TURNS = np.array([[_turn(move, each) for each in range(256)] for move in range(9)], np.uint8)


@njit(cache=True)
def _follow(
    pixels: Image, inked: Bitmap, stride: int, turns: NDArray[np.uint8]
) -> tuple[Points, Indices, Bitmap]:
    """Each side of a pixel that faces paper is on one outline, and each outline has a west side."""
    total = 0
    for each in inked:
        total += ones(each)
    points, bounds = np.empty((4 * total, 2), np.int32), np.empty(total + 1, np.int64)
    outlined, passed = np.zeros_like(inked), np.zeros_like(inked)
    steps, found, contours = RIGHT + stride * DOWN, 0, 0
    for word in range(1, len(inked)):
        facing_west = inked[word] & ~window(inked, word, -1)
        while facing_west & ~passed[word]:
            fresh = facing_west & ~passed[word]
            place = start = 64 * word + ones(~fresh & (fresh - ONE))
            y, x = divmod(start - MARGIN * (stride + 1), stride)
            bounds[contours], move = found, np.uint8(0)
            while True:
                neighbours = np.uint64(0)
                for way in range(8):
                    neighbours |= pixels[np.uint64(place + steps[way])] << np.uint64(way)
                move, west = turns[move, neighbours, 0], turns[move, neighbours, 1]
                mark(passed, place, west)
                if place == start and west and found > bounds[contours]:
                    break
                mark(outlined, place)
                points[found, 0], points[found, 1] = x, y
                place, x, y, found = place + steps[move], x + RIGHT[move], y + DOWN[move], found + 1
            contours += 1
    bounds[contours] = found
    return points[:found], bounds[: contours + 1], outlined
