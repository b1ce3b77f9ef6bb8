"""Otsu's threshold as a compiled kernel, for code that binarises every image of a dataset.

The ink that it finds is that of OpenCV's threshold, which takes three times as long.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from writerid_bench.arrays import Indices

WHITE = np.uint64(2**64 - 1)
"""Eight white pixels."""
BLOCK = 4
"""How many words of eight pixels are tested for white at once."""


@njit(cache=True)
def otsu_threshold(pixels: NDArray[np.uint8]) -> int:
    """Return the lightest grey level that counts as ink among a flat array of pixels."""
    counts = _histogram(pixels)
    total = (counts * np.arange(256)).sum()
    threshold, best, dark, dark_total = 0, 0.0, 0, 0
    for level in range(256):
        dark, dark_total = dark + counts[level], dark_total + level * counts[level]
        light = len(pixels) - dark
        if counts[level] and light:
            gap = (total - dark_total) / light - dark_total / dark
            variance = gap * gap * dark * light
            if variance > best:
                threshold, best = level, variance
    return threshold


@njit(cache=True)
def _histogram(pixels: NDArray[np.uint8]) -> Indices:
    # Neighbours are often equal, and would wait for each other if they shared a table.
    tables, whole = np.zeros((8, 256 + 16), np.uint32), len(pixels) // (8 * BLOCK) * BLOCK
    words, white = pixels[: 8 * whole].view(np.uint64), 0
    for block in range(whole // BLOCK):
        common = WHITE
        for word in range(BLOCK):
            common &= words[np.uint64(BLOCK * block + word)]
        if common == WHITE:
            white += 8 * BLOCK
            continue
        for word in range(BLOCK):
            for byte in range(8):
                tables[byte, pixels[np.uint64(8 * (BLOCK * block + word) + byte)]] += np.uint32(1)
    counts = np.zeros(256, np.int64)
    for table in tables:
        for level in range(256):
            counts[level] += table[level]
    for level in pixels[8 * whole :]:
        counts[level] += 1
    counts[255] += white
    return counts
