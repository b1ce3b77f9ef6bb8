"""Upright RootSIFT descriptors at contour points, read from pooled maps of gradient direction."""

from collections.abc import Iterator

import cv2
import numpy as np
from numba import njit

from writerid_bench.arrays import Image, Matrix
from writerid_bench.imaging.contours import Points, trace

DIRECTIONS = 8
CELLS = 4
SIFT_LENGTH = CELLS * CELLS * DIRECTIONS
BLUR = 0.8
ROWS_AT_ONCE = 256
"""The number of image rows that are described at a time, which bounds a page's memory."""


def root_sift(image: Image, cell: int, spacing: int) -> Matrix:
    """Return a RootSIFT descriptor for every `spacing`th contour point, as (points, 128).

    `cell` is the side of each of a descriptor's 4 x 4 cells, in pixels. A blank image has no
    points.
    """
    points = trace(image).points[::spacing]
    sums = np.vstack([np.empty((0, SIFT_LENGTH), np.float32), *_histograms(image, points, cell)])
    return np.asarray(np.sqrt(sums / sums.sum(axis=1, keepdims=True).clip(1e-12)))


def _histograms(image: Image, points: Points, cell: int) -> Iterator[Matrix]:
    centres = cell * np.arange(CELLS) - cell * (CELLS - 1) // 2
    reach = centres[-1] + cell + 4
    padded = np.pad(image, reach, constant_values=np.median(image[::4, ::4]))
    bands = points[:, 1] // ROWS_AT_ONCE
    for band in np.unique(bands):
        own = points[bands == band]
        (left, top), (right, bottom) = own.min(axis=0), own.max(axis=0) + 2 * reach + 1
        pooled = _pooled_directions(padded[top:bottom, left:right], cell)
        x, y = (own - (left, top) + reach).T[..., None, None]
        pixels = (y + centres[:, None]) * pooled.shape[1] + x + centres
        yield pooled.reshape(-1, DIRECTIONS).take(pixels.ravel(), axis=0).reshape(-1, SIFT_LENGTH)


def _pooled_directions(image: Image, cell: int) -> Matrix:
    """Return the histogram of the cell around each pixel, as (height, width, DIRECTIONS)."""
    grey = cv2.GaussianBlur(image.astype(np.float32), (5, 5), BLUR)
    across, down = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
    strength, angle = (np.asarray(each, np.float32) for each in cv2.cartToPolar(across, down))
    tent = 1 - np.abs(np.arange(1 - cell, cell, dtype=np.float32)) / cell
    return np.asarray(cv2.sepFilter2D(_votes(strength, angle), -1, tent, tent))


@njit(cache=True)
def _votes(strength: Matrix, angle: Matrix) -> Matrix:
    """Return each pixel's gradient strength, divided between its two nearest directions."""
    height, width = angle.shape
    votes = np.zeros((height, width, DIRECTIONS), np.float32)
    for y in range(height):
        for x in range(width):
            position = angle[y, x] * (DIRECTIONS / (2 * np.pi))
            below = int(position)
            votes[y, x, below % DIRECTIONS] = strength[y, x] * (below + 1 - position)
            votes[y, x, (below + 1) % DIRECTIONS] = strength[y, x] * (position - below)
    return votes
