"""Contour tracing, and the counting kernels that all handcrafted features share.

The outlines are those of OpenCV's `findContours`, which takes three times as long to find them.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.otsu import otsu_threshold

Bitmap = NDArray[np.uint64]
"""A padded binary image with its rows end to end. Pixel p is bit p % 64 of word p // 64."""
Points = NDArray[np.int32]
"""(points, 2): x to the right and y downwards."""
Bins = NDArray[np.uint16]

ONE = np.uint64(1)
RIGHT = (1, 1, 0, -1, -1, -1, 0, 1, 0)
DOWN = (0, -1, -1, -1, 0, 1, 1, 1, 0)
"""The moves to a pixel's neighbours, anticlockwise from the east, and last a lone pixel's."""
WEST, STAY = 4, 8

MARGIN = 4
"""Rows and columns of paper around a bitmap's ink, as far as any feature looks."""


@njit(cache=True)
def overlaps(bitmap: Bitmap, shifts: Indices) -> Indices:
    """Count, for each shift, the set pixels that have another set pixel that far after them.

    No shift may be negative, or reach beyond the bitmap's margin.
    """
    counts, (words, pixels) = np.zeros(len(shifts), np.int64), _occupied(bitmap, 0)
    for number, shift in enumerate(shifts):
        count = 0
        for at in range(len(words)):
            count += _popcount(pixels[at] & _window(bitmap, words[at], shift))
        counts[number] = count
    return counts


@njit(cache=True)
def runs(bitmap: Bitmap, step: int, longest: int) -> Indices:
    """Return a histogram of the runs of set pixels `step` apart, by length from 1 to `longest`.

    Longer runs count as `longest`. The runs that start in one 64-bit word are followed together.
    """
    counts, (words, running) = np.zeros(longest + 1, np.int64), _occupied(bitmap, -step)
    left = len(words)
    for length in range(longest):
        kept = reached = 0
        for at in range(left):
            word = words[at]
            longer = running[at] & _window(bitmap, word, length * step)
            # Words whose runs have all ended are dropped without a branch, which would mispredict.
            words[np.uint64(kept)], running[np.uint64(kept)] = word, longer
            kept, reached = kept + (longer != 0), reached + _popcount(longer)
        counts[length], left = reached, kept
    return counts[:-1] - counts[1:]


@njit(cache=True)
def _occupied(bitmap: Bitmap, unless: int) -> tuple[Indices, Bitmap]:
    """Return the places and the pixels of the words that have any set pixel.

    If `unless` is not 0, a pixel is left out where the one that far after it is set too.
    """
    words, pixels, kept = np.empty(len(bitmap), np.int64), np.empty_like(bitmap), 0
    for word in range(-(unless >> 6), len(bitmap) - 1):
        own = bitmap[np.uint64(word)]
        if unless:
            own &= ~_window(bitmap, word, unless)
        words[np.uint64(kept)], pixels[np.uint64(kept)] = word, own
        kept += own != 0
    return words[:kept], pixels[:kept]


def _turn(arrival: int, square: int) -> tuple[int, int, int, int]:
    """Return the move to the next ink pixel anticlockwise, its offsets, and if it passes the west.

    The bits of `square` are the 3 x 3 pixels around the current one, row by row.
    """
    sweep = [(arrival + 5 + step) % 8 for step in range(8)]
    move = next((each for each in sweep if square >> 4 + 3 * DOWN[each] + RIGHT[each] & 1), STAY)
    return move, RIGHT[move], DOWN[move], move == STAY or WEST in sweep[: sweep.index(move)]


TURNS = np.array([[_turn(move, each) for each in range(512)] for move in range(9)], np.int8)


@njit(cache=True)
def outlines(inked: Bitmap, stride: int) -> tuple[Points, Indices, Bitmap]:
    """Trace the ink's contours, and return `Tracing`'s `points`, `bounds` and `outlined`.

    Each side of a pixel that faces paper is on one outline, and each outline has a west side.
    """
    total = 0
    for each in inked:
        total += _popcount(each)
    points, bounds = np.empty((4 * total, 2), np.int32), np.empty(total + 1, np.int64)
    outlined, passed = np.zeros_like(inked), np.zeros_like(inked)
    found = contours = 0
    for word in range(1, len(inked)):
        facing_west = inked[word] & ~_window(inked, word, -1)
        while facing_west & ~passed[word]:
            fresh = facing_west & ~passed[word]
            pixel = start = 64 * word + _popcount(~fresh & (fresh - ONE))
            y, x = divmod(start - MARGIN * (stride + 1), stride)
            first = bounds[contours] = found
            move = np.uint8(0)
            while True:
                square = np.uint64(0)
                for row in range(3):
                    three = _window(inked, (row - 1) * (stride >> 6), pixel - 1) & np.uint64(7)
                    square |= three << np.uint64(3 * row)
                west = TURNS[move, square, 3]
                _set_bit(passed, pixel, west)
                if pixel == start and west and found > first:
                    break
                _set_bit(outlined, pixel)
                points[np.uint64(found), 0], points[np.uint64(found), 1] = x, y
                right, down = TURNS[move, square, 1], TURNS[move, square, 2]
                move, pixel = np.uint8(TURNS[move, square, 0]), pixel + right + stride * down
                x, y, found = x + right, y + down, found + 1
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

    image: Image
    threshold: int
    """The lightest grey level that counts as ink."""
    points: Points
    bounds: Indices
    """(contours + 1,): contour i is `points[bounds[i]:bounds[i + 1]]`."""
    stride: int
    """The number of pixels from one row of the bitmaps to the next."""
    inked: Bitmap
    outlined: Bitmap

    @cached_property
    def ink(self) -> Mask:
        """The mask of the image's ink."""
        return self.image <= self.threshold


def trace(image: Image) -> Tracing:
    """Binarise an image by Otsu's threshold, and return its ink with the contours around it."""
    # One layout and one flag, so that the kernels are compiled only once.
    image = np.ascontiguousarray(image).view()
    image.flags.writeable = False
    threshold = otsu_threshold(image.ravel())
    stride = (image.shape[1] + 2 * MARGIN + 63) // 64 * 64
    padded = _padded_ink(image, threshold, stride)
    inked = np.packbits(padded, bitorder="little").view(np.uint64)
    points, bounds, outlined = outlines(inked, stride)
    return Tracing(image, threshold, points, bounds, stride, inked, outlined)


@njit(cache=True)
def _padded_ink(image: Image, threshold: int, stride: int) -> Image:
    padded, lightest = (
        np.zeros((len(image) + 2 * MARGIN + 1, stride), np.uint8),
        np.uint8(threshold),
    )
    for y, row in enumerate(image):
        ink = padded[MARGIN + y, MARGIN:]
        for x in range(len(row)):
            ink[x] = row[x] <= lightest
    return padded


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
    offsets = np.empty(len(points) + 2 * steps, np.int64)
    for contour in range(len(bounds) - 1):
        own = points[bounds[contour] : bounds[contour + 1]]
        if len(own) <= 2 * steps:
            continue
        # The contour's first points come again at its end, so that no leg has to wrap round.
        for at in range(len(own)):
            offsets[at] = own[at, 1] * (2 * steps + 1) + own[at, 0]
        for at in range(2 * steps):
            offsets[np.uint64(len(own) + at)] = offsets[at]
        for at in range(len(own)):
            corner = offsets[np.uint64(at + steps)] - len(ahead) // 2
            forth, back = offsets[np.uint64(at + 2 * steps)] - corner, offsets[at] - corner
            counts[ahead[np.uint64(forth)], behind[np.uint64(back)]] += 1
