"""The one contour pass that all handcrafted features share.

The outlines are those of OpenCV's `findContours`, which takes three times as long to find them.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.ink import ink_of

Bitmap = NDArray[np.uint64]
"""Rows end to end, with paper all round. Pixel p is bit p % 64 of word p // 64."""
Points = NDArray[np.int32]
"""(points, 2): x to the right and y downwards."""

ONE = np.uint64(1)
RIGHT = np.array([1, 1, 0, -1, -1, -1, 0, 1, 0])
DOWN = np.array([0, -1, -1, -1, 0, 1, 1, 1, 0])
"""The moves to a pixel's neighbours, anticlockwise from the east, and last a lone pixel's."""
WEST, STAY = 4, 8

MARGIN = 4
"""Rows and columns of paper around a bitmap's ink, as far as any feature looks."""


@njit(cache=True)
def overlaps(bitmap: Bitmap, shifts: Indices) -> Indices:
    """For each shift, how many pixels have another so many places after them."""
    counts = np.zeros(len(shifts), np.int64)
    for number, shift in enumerate(shifts):
        count = 0
        for word in range(len(bitmap) - shift // 64 - 1):
            count += _ones(bitmap[np.uint64(word)] & _window(bitmap, word, shift))
        counts[number] = count
    return counts


@njit(cache=True)
def runs(bitmap: Bitmap, step: int, longest: int) -> Indices:
    """Counts by length, from 1. Those that start in one word are followed together."""
    counts = np.zeros(longest, np.int64)
    for word in range(len(bitmap)):
        if bitmap[word]:
            running, length = bitmap[word] & ~_window(bitmap, word, -step), 1
            while running and length < longest:
                longer = running & _window(bitmap, word, length * step)
                counts[length - 1] += _ones(running ^ longer)
                running, length = longer, length + 1
            counts[longest - 1] += _ones(running)
    return counts


def _turn(arrival: int, neighbours: int) -> tuple[int, bool]:
    """The move to the first ink anticlockwise from the last pixel, and if it passes the west."""
    sweep = [(arrival + 5 + step) % 8 for step in range(8)]
    move = next((each for each in sweep if neighbours >> each & 1), STAY)
    return move, move == STAY or WEST in sweep[: sweep.index(move)]


TURNS = np.array([[_turn(move, each) for each in range(256)] for move in range(9)], np.uint8)


@njit(cache=True)
def outlines(
    pixels: Image, inked: Bitmap, stride: int, margin: int
) -> tuple[Points, Indices, Bitmap]:
    """Their points, their bounds and a bitmap of them. `pixels` is `inked` at a byte a pixel.

    Each side of a pixel that faces paper is on one outline, and each outline has a west side.
    """
    total = 0
    for each in inked:
        total += _ones(each)
    points, bounds = np.empty((4 * total, 2), np.int32), np.empty(total + 1, np.int64)
    outlined, passed = np.zeros_like(inked), np.zeros_like(inked)
    steps, found, contours = RIGHT + stride * DOWN, 0, 0
    for word in range(1, len(inked)):
        facing_west = inked[word] & ~_window(inked, word, -1)
        while facing_west & ~passed[word]:
            fresh = facing_west & ~passed[word]
            place = start = 64 * word + _ones(~fresh & (fresh - ONE))
            y, x = divmod(start - margin * (stride + 1), stride)
            bounds[contours], move = found, np.uint8(0)
            while True:
                neighbours = np.uint64(0)
                for way in range(8):
                    neighbours |= pixels[np.uint64(place + steps[way])] << np.uint64(way)
                move, west = TURNS[move, neighbours, 0], TURNS[move, neighbours, 1]
                _mark(passed, place, west)
                if place == start and west and found > bounds[contours]:
                    break
                _mark(outlined, place)
                points[found, 0], points[found, 1] = x, y
                place, x, y, found = place + steps[move], x + RIGHT[move], y + DOWN[move], found + 1
            contours += 1
    bounds[contours] = found
    return points[:found], bounds[: contours + 1], outlined


@njit(cache=True)
def _window(bitmap: Bitmap, word: int, shift: int) -> np.uint64:
    """The 64 pixels that lie `shift` places after those of a word."""
    at, bit = np.uint64(word + (shift >> 6)), np.uint64(shift & 63)
    pixels: np.uint64 = bitmap[at] >> bit | bitmap[at + ONE] << ONE << (np.uint64(63) - bit)
    return pixels


@njit(cache=True)
def _mark(bitmap: Bitmap, place: int, value: int = 1) -> None:
    bitmap[np.uint64(place >> 6)] |= np.uint64(value) << np.uint64(place & 63)


@njit(cache=True)
def _ones(word: np.uint64) -> int:
    """LLVM knows this loop, and makes one instruction of it."""
    count = 0
    while word:
        word &= word - ONE
        count += 1
    return count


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
    points, bounds, outlined = outlines(padded.ravel(), inked, stride, MARGIN)
    return Tracing(ink, points, bounds, stride, inked, outlined)
