"""Contour tracing, and the counting kernels that all handcrafted features share.

The outlines are those of OpenCV's `findContours`, which takes three times as long to find them.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.ink import ink_mask

Bitmap = NDArray[np.uint64]
"""A padded binary image with its rows end to end. Pixel p is bit p % 64 of word p // 64."""
Points = NDArray[np.int32]
"""(points, 2): x to the right and y downwards."""
Bins = NDArray[np.uint16]

ONE = np.uint64(1)
RIGHT = np.array([1, 1, 0, -1, -1, -1, 0, 1, 0])
DOWN = np.array([0, -1, -1, -1, 0, 1, 1, 1, 0])
"""The moves to a pixel's neighbours, anticlockwise from the east, and last a lone pixel's."""
WEST, STAY = 4, 8

MARGIN = 4
"""Rows and columns of paper around a bitmap's ink, as far as any feature looks."""


@njit(cache=True)
def overlaps(bitmap: Bitmap, shifts: Indices) -> Indices:
    """Count, for each shift, the set pixels that have another set pixel that far after them."""
    counts = np.zeros(len(shifts), np.int64)
    for number, shift in enumerate(shifts):
        count = 0
        for word in range(len(bitmap) - shift // 64 - 1):
            count += _popcount(bitmap[np.uint64(word)] & _window(bitmap, word, shift))
        counts[number] = count
    return counts


@njit(cache=True)
def runs(bitmap: Bitmap, step: int, longest: int) -> Indices:
    """Return a histogram of the runs of set pixels `step` apart, by length from 1 to `longest`.

    Longer runs count as `longest`. The runs that start in one 64-bit word are followed together.
    """
    counts = np.zeros(longest, np.int64)
    for word in range(len(bitmap)):
        if bitmap[word]:
            running, length = bitmap[word] & ~_window(bitmap, word, -step), 1
            while running and length < longest:
                longer = running & _window(bitmap, word, length * step)
                counts[length - 1] += _popcount(running ^ longer)
                running, length = longer, length + 1
            counts[longest - 1] += _popcount(running)
    return counts


def _turn(arrival: int, neighbours: int) -> tuple[int, bool]:
    """Return the move to the next ink pixel anticlockwise, and whether it passes the west."""
    sweep = [(arrival + 5 + step) % 8 for step in range(8)]
    move = next((each for each in sweep if neighbours >> each & 1), STAY)
    return move, move == STAY or WEST in sweep[: sweep.index(move)]


TURNS = np.array([[_turn(move, each) for each in range(256)] for move in range(9)], np.uint8)


@njit(cache=True)
def outlines(
    pixels: Image, inked: Bitmap, stride: int, margin: int
) -> tuple[Points, Indices, Bitmap]:
    """Trace the ink's contours, and return `Tracing`'s `points`, `bounds` and `outlined`.

    `pixels` is the bitmap `inked` at a byte a pixel. Each side of a pixel that faces paper is on
    one outline, and each outline has a west side.
    """
    total = 0
    for each in inked:
        total += _popcount(each)
    points, bounds = np.empty((4 * total, 2), np.int32), np.empty(total + 1, np.int64)
    outlined, passed = np.zeros_like(inked), np.zeros_like(inked)
    steps, found, contours = RIGHT + stride * DOWN, 0, 0
    for word in range(1, len(inked)):
        facing_west = inked[word] & ~_window(inked, word, -1)
        while facing_west & ~passed[word]:
            fresh = facing_west & ~passed[word]
            pixel = start = 64 * word + _popcount(~fresh & (fresh - ONE))
            y, x = divmod(start - margin * (stride + 1), stride)
            bounds[contours], move = found, np.uint8(0)
            while True:
                neighbours = np.uint64(0)
                for way in range(8):
                    neighbours |= pixels[np.uint64(pixel + steps[way])] << np.uint64(way)
                move, west = TURNS[move, neighbours, 0], TURNS[move, neighbours, 1]
                _set_bit(passed, pixel, west)
                if pixel == start and west and found > bounds[contours]:
                    break
                _set_bit(outlined, pixel)
                points[found, 0], points[found, 1] = x, y
                pixel, x, y, found = pixel + steps[move], x + RIGHT[move], y + DOWN[move], found + 1
            contours += 1
    bounds[contours] = found
    return points[:found], bounds[: contours + 1], outlined


@njit(cache=True)
def _window(bitmap: Bitmap, word: int, shift: int) -> np.uint64:
    """Return the 64 pixels that lie `shift` pixels after those of a word."""
    at, bit = np.uint64(word + (shift >> 6)), np.uint64(shift & 63)
    pixels: np.uint64 = bitmap[at] >> bit | bitmap[at + ONE] << ONE << (np.uint64(63) - bit)
    return pixels


@njit(cache=True)
def _set_bit(bitmap: Bitmap, pixel: int, value: int = 1) -> None:
    bitmap[np.uint64(pixel >> 6)] |= np.uint64(value) << np.uint64(pixel & 63)


@njit(cache=True)
def _popcount(word: np.uint64) -> int:
    """Count the set bits. LLVM recognises this loop, and makes one instruction of it."""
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
    """The number of pixels from one row of the bitmaps to the next."""
    inked: Bitmap
    outlined: Bitmap


def trace(image: Image) -> Tracing:
    """Binarise an image, and return its ink with the contours around it."""
    ink, (height, width) = ink_mask(image), image.shape
    stride = (width + 2 * MARGIN + 63) // 64 * 64
    padded = np.zeros((height + 2 * MARGIN + 1, stride), np.uint8)
    padded[MARGIN : MARGIN + height, MARGIN : MARGIN + width] = ink.view(np.uint8)
    inked = np.packbits(padded, bitorder="little").view(np.uint64)
    points, bounds, outlined = outlines(padded.ravel(), inked, stride, MARGIN)
    return Tracing(ink, points, bounds, stride, inked, outlined)


def count_legs(tracing: Tracing, steps: int, ahead: int, behind: int) -> Indices:
    """Return a joint histogram, as (ahead, behind), of the two leg directions at contour points.

    A point's legs join it to the points `steps` further on and further back. `ahead` and `behind`
    are the numbers of bins in a full turn. Points are left out where a leg ends on its own start,
    or the contour is too short for both.
    """
    counts = np.zeros((ahead + 1, behind + 1), np.int64)
    _count_legs(
        counts,
        tracing.points,
        tracing.bounds,
        steps,
        _direction_bins(steps, ahead),
        _direction_bins(steps, behind),
    )
    return counts[:-1, :-1]


@cache
def _direction_bins(steps: int, bins: int) -> Bins:
    """Return each offset's direction bin, anticlockwise from the right, and a spare bin for 0."""
    down, right = np.mgrid[-steps : steps + 1, -steps : steps + 1]
    turns = np.arctan2(-down, right) / (2 * np.pi)
    # Axes and diagonals lie on bin edges, where the small offset keeps rounding from deciding.
    table = np.floor(turns * bins + 1e-9).astype(np.int64) % bins
    table[steps, steps] = bins
    return np.asarray(table.ravel(), np.uint16)


@njit(cache=True)
def _count_legs(
    counts: Indices, points: Points, bounds: Indices, steps: int, ahead: Bins, behind: Bins
) -> None:
    offsets = points[:, 1] * (2 * steps + 1) + points[:, 0]
    for contour in range(len(bounds) - 1):
        own = offsets[bounds[contour] : bounds[contour + 1]]
        for at in range(len(own) if len(own) > 2 * steps else 0):
            # Negative indices go round the contour.
            corner = own[at] - len(ahead) // 2
            forth, back = own[at + steps - len(own)] - corner, own[at - steps] - corner
            counts[ahead[np.uint64(forth)], behind[np.uint64(back)]] += 1
