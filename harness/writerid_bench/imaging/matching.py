"""Telling whether two images show the very same strokes, after resizing, cropping or compression.

A landmark is a patch of writing with a short descriptor, which a copy of the image nearly shares.
Two matching landmarks say how to lay one image over the other, and `same_strokes` then decides.
A word that its writer wrote twice has similar landmarks, but its strokes do not coincide.
"""

import math
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask, Matrix

Boxes = Matrix
"""(..., 2, 2): the x and y of the top left corner, then of the bottom right one, in pixels."""

WIDER_THAN_A_STROKE = np.ones((21, 21), np.uint8)
MIN_OVERLAP = 0.7
"""The fraction of their combined width, and of their height, that two copies must both show."""
FIRST_PIXELS, MAX_PIXELS = 1_500, 600_000
"""The resolutions at which two images are first and last compared."""
MIN_CORRELATION = 0.9
"""Two images that correlate less than this once they are aligned are not copies."""
ALIGNMENT_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3)
MAX_MISMATCH = 0.4
"""How much two copies may differ at any spot, as a fraction of the darkness of the ink there."""
INTRICATE = 150
"""Simpler writing than this can coincide by chance, so it must match more closely in proportion."""
TOO_SIMPLE = 15
"""Dots and dashes are less intricate than this, and different ones look as alike as copies do."""


@dataclass(frozen=True)
class Landmarks:
    """The distinctive patches of one image, each with a descriptor and a box."""

    descriptors: Matrix
    """(landmarks, 64), each of length 1."""
    boxes: Boxes
    size: tuple[int, int]
    """The image's width and height."""


def ink_darkness(image: cv2.typing.MatLike) -> Matrix:
    """Return how much darker each pixel is than the paper around it."""
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_BLACKHAT, WIDER_THAN_A_STROKE))


def frames_overlap(box: Boxes, size: Matrix, other_box: Boxes, other_size: Matrix) -> Mask:
    """Whether two images show mostly the same area once `box` is laid on `other_box`.

    Each box is a landmark of its image, and each size is that image's width and height.
    """
    frame = np.stack([np.zeros_like(size), size], axis=-2)
    start, end = np.moveaxis(_transform(frame, box, other_box), -2, 0)
    common = np.minimum(end, other_size) - np.maximum(start, 0)
    together = np.maximum(end, other_size) - np.minimum(start, 0)
    return np.asarray((common > MIN_OVERLAP * together).all(axis=-1))


def _transform(points: Boxes, box: Boxes, other_box: Boxes) -> Boxes:
    """Return the points under the shift and stretch that put `box` on `other_box`."""
    zoom = np.diff(other_box, axis=-2) / np.diff(box, axis=-2)
    return np.asarray((points - box[..., :1, :]) * zoom + other_box[..., :1, :])


def same_strokes(
    image: Image, box: Boxes, other: Image, other_box: Boxes, *, expected: bool = False
) -> bool:
    """Whether two images coincide wherever they overlap, aligned from two matching landmarks.

    `expected` says that there is other evidence of a copy, so that a plain mark may count too.
    """
    if not (aligned := _align(image, box, other, other_box)):
        return False
    mismatch, intricacy = _compare(*aligned)
    if expected or intricacy > INTRICATE:
        return mismatch < MAX_MISMATCH
    return intricacy > TOO_SIMPLE and mismatch < MAX_MISMATCH * intricacy / INTRICATE


def _align(
    image: Image, box: Boxes, other: Image, other_box: Boxes
) -> tuple[Matrix, Matrix] | None:
    """Return the area that both images show, pixel for pixel, or None if they cannot be aligned.

    The window starts at the landmark and doubles, as does its resolution, so that each alignment
    starts near its answer and most wrong pairs are given up early.
    """
    frame, other_frame = (np.array([[0, 0], each.shape[::-1]]) for each in (image, other))
    centre, reach = box.mean(axis=0), np.diff(box, axis=0).max() * np.array([[-1], [1]])
    for level in count():
        common = _transform(other_frame, other_box, box).clip(*frame)
        window = (centre + reach * 2**level).clip(*common)
        whole = np.array_equal(window, common)
        window = window.round()
        other_window = _transform(window, box, other_box).clip(*other_frame).round()
        size = np.minimum(window[1] - window[0], other_window[1] - other_window[0])
        if size.min() < 4:
            return None
        pixels = min(FIRST_PIXELS * 4**level, MAX_PIXELS)
        finest = pixels >= min(size.prod(), MAX_PIXELS)
        size = (size * min(1, math.sqrt(pixels / size.prod()))).round().clip(4)
        one, two = _resampled(image, window, size), _resampled(other, other_window, size)
        try:
            start = np.eye(2, 3, dtype=np.float32)
            # OpenCV would otherwise blend the outermost pixels with black.
            inner = np.pad(np.ones_like(two[1:-1, 1:-1], np.uint8), 1)
            correlation, warp = cv2.findTransformECC(
                one, two, start, cv2.MOTION_AFFINE, ALIGNMENT_STEPS, inner, 1
            )
        except cv2.error:
            return None
        if correlation < MIN_CORRELATION:
            return None
        # No copy is sheared, but a word that is written again often has another slant.
        warp[:, 2] += np.fliplr(warp[:, :2]).diagonal() * size[::-1] / 2
        warp[0, 1] = warp[1, 0] = 0
        if whole and finest:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            aligned = cv2.warpAffine(two, warp, one.shape[::-1], flags=flags, borderValue=np.nan)
            return one, np.asarray(aligned)
        corners = np.array([[0, 0], size])
        moved = (corners - 0.5) * warp.diagonal() + warp[:, 2] + 0.5
        box, other_box = window, _transform(moved, corners, other_window)
    return None


def _resampled(image: Image, window: Boxes, size: Matrix) -> Matrix:
    """Return a window resized and blurred a little, so compression and rounding matter less."""
    (left, top), (right, bottom) = window.astype(int)
    shape = size.astype(int).tolist()
    part = cv2.resize(image[top:bottom, left:right], shape, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(part.astype(np.float32), (5, 5), 1))


def _compare(one: Matrix, two: Matrix) -> tuple[float, float]:
    """Return the worst mismatch of two aligned images, and how intricate their writing is.

    The worst spot counts and not the mean, since two filled-in forms share all their print. The
    intricacy is the squared length of the ink's outline over its area, which size does not change.
    The outline is measured in its rarest direction, so a straight stroke of any length is simple.
    """
    one, two = one[1:-1, 1:-1], two[1:-1, 1:-1]
    if (both := np.isfinite(two)).sum() < 9 or min(one.shape) < 3:
        return math.inf, 0
    gain = one[both].std() / np.maximum(two[both].std(), 1e-6)
    two = np.where(both, (two - two[both].mean()) * gain + one[both].mean(), one)
    ink = np.maximum(ink_darkness(one), ink_darkness(two))
    darkest = max(float(ink.max()), 1)
    nearby = cv2.dilate(ink, np.ones((9, 9), np.uint8)).clip(darkest / 4)
    slopes = np.array(np.gradient(ink)).reshape(2, -1)
    weakest = np.linalg.eigh(slopes @ slopes.T).eigenvectors[:, 0]
    outline = 2 * float(np.abs(weakest @ slopes).sum())
    # The blur has mixed each image's rim with its own mirror image, which need not be the other's.
    mismatch = (np.abs(one - two) / nearby)[1:-1, 1:-1].max()
    return float(mismatch), outline**2 / max(ink.sum() * darkest, 1)
