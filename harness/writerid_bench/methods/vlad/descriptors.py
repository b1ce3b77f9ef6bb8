"""Upright RootSIFT at contour points, read from pooled maps of gradient direction."""

from collections.abc import Iterator

import cv2
import numpy as np
from numba import njit

from writerid_bench.arrays import Image, Matrix
from writerid_bench.imaging.contours import Points, trace

DIRECTIONS = 8
CELLS = 4
LENGTH = CELLS * CELLS * DIRECTIONS
BLUR = 0.8
BAND = 256
"""Rows at a time, which bounds the memory that a page takes."""


def root_sift(image: Image, cell: int, spacing: int) -> Matrix:
    """(points, LENGTH), for every `spacing`th point of the contours. A blank image has none."""
    points = trace(image).points[::spacing]
    sums = np.vstack([np.empty((0, LENGTH), np.float32), *_histograms(image, points, cell)])
    return np.asarray(np.sqrt(sums / sums.sum(axis=1, keepdims=True).clip(1e-12)))


def _histograms(image: Image, points: Points, cell: int) -> Iterator[Matrix]:
    centres = cell * np.arange(CELLS) - cell * (CELLS - 1) // 2
    reach = centres[-1] + cell + 4
    padded = np.pad(image, reach, constant_values=np.median(image[::4, ::4]))
    bands = points[:, 1] // BAND
    for band in np.unique(bands):
        own = points[bands == band]
        (left, top), (right, bottom) = own.min(axis=0), own.max(axis=0) + 2 * reach + 1
        pooled = _pooled_directions(padded[top:bottom, left:right], cell)
        x, y = (own - (left, top) + reach).T[..., None, None]
        places = (y + centres[:, None]) * pooled.shape[1] + x + centres
        yield pooled.reshape(-1, DIRECTIONS).take(places.ravel(), axis=0).reshape(-1, LENGTH)


def _pooled_directions(image: Image, cell: int) -> Matrix:
    """(height, width, DIRECTIONS): the histogram of the cell that is centred on each pixel."""
    grey = cv2.GaussianBlur(image.astype(np.float32), (5, 5), BLUR)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    strength, angle = (np.asarray(each, np.float32) for each in cv2.cartToPolar(across, down))
    tent = 1 - np.abs(np.arange(1 - cell, cell, dtype=np.float32)) / cell
    return np.asarray(cv2.sepFilter2D(_votes(strength, angle), -1, tent, tent))


@njit(cache=True)
def _votes(strength: Matrix, angle: Matrix) -> Matrix:
    """Each pixel's gradient, shared between the two nearest directions."""
    height, width = angle.shape
    votes = np.zeros((height, width, DIRECTIONS), np.float32)
    for y in range(height):
        for x in range(width):
            place = angle[y, x] * (DIRECTIONS / (2 * np.pi))
            below = int(place)
            votes[y, x, below % DIRECTIONS] = strength[y, x] * (below + 1 - place)
            votes[y, x, (below + 1) % DIRECTIONS] = strength[y, x] * (place - below)
    return votes
