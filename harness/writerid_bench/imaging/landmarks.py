"""Finding an image's landmarks, by which its near-copies are looked up.

The kernels are compiled and free the GIL, so that threads can describe many images at once.
"""

import math

import cv2
import numpy as np
from numba import njit

from writerid_bench.arrays import Image, Indices, Matrix
from writerid_bench.imaging.matching import Boxes, Landmarks, ink_darkness

FREQUENCIES = 8
"""A descriptor holds this many of a patch's lowest frequencies in each direction."""


def landmarks_of(image: Image) -> Landmarks:
    """Return a landmark for all the ink, and one for each large blob, which survives a crop."""
    step = max(1, min(round((image.size / 20_000) ** 0.25), *image.shape))
    height, width = (side // step for side in image.shape)
    whole_cells = image[: height * step, : width * step]
    ink = ink_darkness(cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA))
    # A page's edges and the desk around it would raise the threshold above its writing.
    middle = ink[height // 8 : -height // 8, width // 8 : -width // 8] if step > 2 else ink
    inked = ink > int(cv2.threshold(middle, 0, 1, cv2.THRESH_OTSU)[0])
    count, labels = cv2.connectedComponents(inked.view(np.uint8))
    boxes = boxes_of(ink, np.asarray(labels), count, 2 + step)
    descriptors = descriptors_of(ink, boxes).astype(np.float16)
    return Landmarks(descriptors, (boxes * step).astype(np.float32), (image.shape[1], len(image)))


@njit(cache=True, nogil=True)
def boxes_of(ink: Matrix, labels: Indices, count: int, most: int) -> Boxes:
    """Return a box around all the ink, then around each of its `most` largest labelled blobs.

    A box reaches two deviations from its ink's centre, so that a stray pixel hardly moves it.
    Specks, rules and frames get none.
    """
    # Each blob's mass and its sums of x, y, x^2 and y^2. The paper's label, 0, is for all the ink.
    sums, priority, weight = np.zeros((count, 5)), np.zeros(count), np.ones(count)
    for y in range(ink.shape[0]):
        for x in range(ink.shape[1]):
            blob = labels[y, x]
            if blob:
                for column, value in enumerate((1, x, y, x * x, y * y)):
                    sums[blob, column] += ink[y, x] * value
                    sums[0, column] += ink[y, x] * value
                priority[blob] += 1
                # A blob that the image's edge cuts may look different in a copy.
                if x in (0, ink.shape[1] - 1) or y in (0, ink.shape[0] - 1):
                    weight[blob] = 0.3

    boxes = np.empty((count, 2, 2))
    for label in range(count):
        mass = max(sums[label, 0], 1)
        for axis in range(2):
            mean = sums[label, 1 + axis] / mass
            reach = 2 * math.sqrt(sums[label, 3 + axis] / mass - mean**2 + 0.25)
            boxes[label, 0, axis], boxes[label, 1, axis] = mean + 0.5 - reach, mean + 0.5 + reach
        width, height = boxes[label, 1] - boxes[label, 0]
        shorter, longer = min(width, height), max(width, height)
        usable = shorter >= 6 and longer < 8 * shorter and width * height < 25_000
        priority[label] *= weight[label] * usable

    chosen, least = [0], priority.max() / 5
    while len(chosen) <= most and priority.max() > least:
        chosen.append(int(priority.argmax()))
        priority[chosen[-1]] = 0
    selected: Boxes = boxes[np.array(chosen)]
    return selected


@njit(cache=True, nogil=True, fastmath=True)
def descriptors_of(ink: Matrix, boxes: Boxes) -> Matrix:
    """Return the lowest cosine coefficients of the ink in each box, as rows of length 1."""
    descriptors = np.zeros((len(boxes), FREQUENCIES, FREQUENCIES), np.float32)
    for number, box in enumerate(boxes):
        left, across = _cosines(box[0, 0], box[1, 0], ink.shape[1])
        top, down = _cosines(box[0, 1], box[1, 1], ink.shape[0])
        dct = descriptors[number]
        for y in range(down.shape[1]):
            row = ink[top + y, left:]
            for u in range(FREQUENCIES):
                total = np.float32(0)
                for x in range(across.shape[1]):
                    total += across[u, x] * np.float32(row[x])
                for v in range(FREQUENCIES):
                    dct[v, u] += down[v, y] * total
        # All writing is a band of ink across the middle of its patch.
        dct[0, 0], dct[2, 0] = 0, 0.3 * dct[2, 0]
        dct /= max(math.sqrt((dct * dct).sum()), 1e-12)
    rows: Matrix = descriptors.reshape(len(boxes), -1)
    return rows


@njit(cache=True, nogil=True)
def _cosines(start: float, end: float, length: int) -> tuple[int, Matrix]:
    """Return a span's first pixel, and the span's DCT basis at each of the pixels in it."""
    first, last = max(0, math.floor(start)), min(length, math.ceil(end))
    basis = np.empty((FREQUENCIES, max(0, last - first)), np.float32)
    for column in range(last - first):
        low, high = max(start, first + column), min(end, first + column + 1)
        cosine = math.cos(math.pi * ((low + high) / 2 - start) / (end - start))
        before, now = 1.0, cosine
        basis[0, column] = (high - low) / math.sqrt(2)
        for frequency in range(1, FREQUENCIES):
            basis[frequency, column] = (high - low) * now
            before, now = now, 2 * cosine * now - before
    return first, basis
