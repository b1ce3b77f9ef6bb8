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

from writerid_bench.arrays import Image, Indices, Mask, Matrix, l2_normalise

Boxes = Matrix
"""(..., 2, 2): the x and y of the top left corner, then of the bottom right one, in pixels."""

WIDER_THAN_A_STROKE = np.ones((21, 21), np.uint8)
FREQUENCIES = 8
"""A descriptor holds this many of a patch's lowest frequencies in each direction."""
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


def landmarks_of(image: Image) -> Landmarks:
    """Return a landmark for all the ink, and one for each large blob, which survives a crop."""
    step = max(1, min(round((image.size / 20_000) ** 0.25), *image.shape))
    height, width = (side // step for side in image.shape)
    whole_cells = image[: height * step, : width * step]
    small = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)
    ink = _ink(np.asarray(small, np.uint8))
    # A page's edges and the desk around it would raise the threshold above its writing.
    middle = ink[height // 8 : -height // 8, width // 8 : -width // 8] if step > 2 else ink
    inked = ink > cv2.threshold(middle, 0, 1, cv2.THRESH_OTSU)[0]
    boxes = np.array([_box_around(inked * ink), *_largest_blobs(ink, inked, 2 + step)])
    # OpenCV repeats the outermost pixels for a box that juts out, which would smear a cut stroke.
    framed = np.asarray(cv2.copyMakeBorder(ink, 1, 1, 1, 1, cv2.BORDER_CONSTANT), ink.dtype)
    descriptors = l2_normalise(np.array([_descriptor(framed, box) for box in boxes + 1]))
    size = image.shape[1], image.shape[0]
    return Landmarks(descriptors.astype(np.float16), (boxes * step).astype(np.float32), size)


def _ink(image: Matrix | Image) -> Matrix:
    """Return how much darker each pixel is than the paper around it."""
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_BLACKHAT, WIDER_THAN_A_STROKE))


def _largest_blobs(ink: Matrix, inked: Mask, most: int) -> list[Boxes]:
    """Return boxes around the largest connected pieces of ink, less specks, rules and frames."""
    labels, (left, top, width, height, area) = _components(inked)
    shorter, longer = np.minimum(width, height), np.maximum(width, height)
    usable = (shorter >= 6) & (longer < 8 * shorter) & (width * height < 20_000)
    cut = (left == 0) | (top == 0) | (left + width == ink.shape[1]) | (top + height == len(ink))
    priority = area * usable * np.where(cut, 0.3, 1)
    boxes = []
    for blob in np.argsort(-priority)[:most]:
        if priority[blob] > priority.max() / 5:
            x, y = left[blob], top[blob]
            window = np.s_[y : y + height[blob], x : x + width[blob]]
            boxes.append(np.add(_box_around((labels[window] == blob + 1) * ink[window]), (x, y)))
    return boxes


def _components(inked: Mask) -> tuple[Indices, Indices]:
    """Label the connected pieces of ink from 1, and give their lefts, tops, sizes and areas.

    This visits only the ends of each row's runs of ink. OpenCV's statistics visit every pixel.
    """
    count, labels = cv2.connectedComponents(inked.view(np.uint8))
    edges = np.flatnonzero(np.diff(inked, prepend=False, append=False))
    (y, _), (start, end) = (each.reshape(-1, 2).T for each in np.divmod(edges, inked.shape[1] + 1))
    pieces = labels[y, start].astype(np.int64) - 1
    left, top = np.full((2, count - 1), inked.size)
    right, bottom, area = np.zeros((3, count - 1), np.int64)
    np.minimum.at(left, pieces, start)
    np.minimum.at(top, pieces, y)
    np.maximum.at(right, pieces, end)
    np.maximum.at(bottom, pieces, y + 1)
    np.add.at(area, pieces, end - start)
    return np.asarray(labels), np.stack([left, top, right - left, bottom - top, area])


def _box_around(ink: Matrix) -> Boxes:
    """Return a box of two deviations around the ink's centre, which a stray pixel hardly moves."""
    moments = cv2.moments(ink)
    mass = max(moments["m00"], 1)
    x, y = (moments[each] / mass + 0.5 for each in ("m10", "m01"))
    across, down = (2 * math.sqrt(moments[each] / mass + 0.25) for each in ("mu20", "mu02"))
    return np.array([[x - across, y - down], [x + across, y + down]])


def _descriptor(ink: Matrix, box: Boxes) -> Matrix:
    (left, top), (right, bottom) = box.tolist()
    size = round(right - left), round(bottom - top)
    patch = cv2.getRectSubPix(ink, size, ((left + right - 1) / 2, (top + bottom - 1) / 2))
    small = cv2.resize(patch, (2 * FREQUENCIES,) * 2, interpolation=cv2.INTER_AREA)
    dct = cv2.dct(small.astype(np.float32))[:FREQUENCIES, :FREQUENCIES]
    # All writing is a band of ink across the middle of its patch.
    dct[0, 0], dct[2, 0] = 0, 0.3 * dct[2, 0]
    return np.asarray(dct.flatten())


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
    ink = np.maximum(_ink(one), _ink(two))
    darkest = max(float(ink.max()), 1)
    nearby = cv2.dilate(ink, np.ones((9, 9), np.uint8)).clip(darkest / 4)
    slopes = np.array(np.gradient(ink)).reshape(2, -1)
    weakest = np.linalg.eigh(slopes @ slopes.T).eigenvectors[:, 0]
    outline = 2 * float(np.abs(weakest @ slopes).sum())
    # The blur has mixed each image's rim with its own mirror image, which need not be the other's.
    mismatch = (np.abs(one - two) / nearby)[1:-1, 1:-1].max()
    return float(mismatch), outline**2 / max(ink.sum() * darkest, 1)
