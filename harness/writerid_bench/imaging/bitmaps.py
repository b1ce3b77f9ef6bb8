"""Binary images as 64 pixels a word, row after row, so that one operation compares 64 of them.

Numba does not notice an edit here in the kernels that call these: delete their `__pycache__`.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Bitmap = NDArray[np.uint64]
"""Pixel p is bit p % 64 of word p // 64."""

ONE = np.uint64(1)


@njit(cache=True)
def window(bitmap: Bitmap, word: int, shift: int) -> np.uint64:
    """The 64 pixels that lie `shift` places after those of a word."""
    at, bit = np.uint64(word + (shift >> 6)), np.uint64(shift & 63)
    pixels: np.uint64 = bitmap[at] >> bit | bitmap[at + ONE] << ONE << (np.uint64(63) - bit)
    return pixels


@njit(cache=True)
def mark(bitmap: Bitmap, place: int, value: int = 1) -> None:
    bitmap[np.uint64(place >> 6)] |= np.uint64(value) << np.uint64(place & 63)


@njit(cache=True)
def ones(word: np.uint64) -> int:
    """LLVM knows this loop, and makes one instruction of it."""
    count = 0
    while word:
        word &= word - ONE
        count += 1
    return count
