"""Binarising, cropping, resizing and turning images of handwriting, and detecting blank ones."""

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask

PLAIN_CONTRAST = 128
"""No grain of paper spans so many grey levels, so most images need no closer look."""
FAINTEST_INK = 8
INK_OVER_GRAIN = 4
SMALLEST_SIDE = 24
"""A crop of a dot or a dash may hold no paper to compare its ink with."""

SHORTEST_RULE = 100
RULE_DEPTH = 6
RULE_CONTRAST = 20
RULE_SPAN = 0.9


def ink_mask(image: Image) -> Mask:
    """Return a mask of the image's ink, by Otsu's threshold."""
    _, ink = cv2.threshold(image, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    return ink.view(np.bool_)


def is_blank(image: Image) -> bool:
    """Whether an image has no ink that stands out from shading, noise and compression artefacts."""
    contrast = int(image.max()) - int(image.min())
    if contrast >= PLAIN_CONTRAST or min(image.shape) < SMALLEST_SIDE:
        return contrast == 0
    levels = image.astype(np.float32)
    # A stroke outlives a small blur, which noise does not. A wide one leaves only the shading.
    strokes = np.abs(cv2.blur(levels, (3, 3)) - cv2.blur(levels, (31, 31)))
    variance = cv2.blur(levels**2, (5, 5)) - cv2.blur(levels, (5, 5)) ** 2
    # The quietest quarter of any image is paper.
    grain = np.sqrt(np.quantile(variance[::3, ::3], 0.25).clip(0))
    return bool(strokes.max() < max(FAINTEST_INK, INK_OVER_GRAIN * grain))


def binarised(image: Image) -> Image:
    """Return the image as black ink on white paper, by Otsu's threshold."""
    return np.where(ink_mask(image), np.uint8(0), np.uint8(255))


def crop_to_ink(image: Image, margin: int) -> tuple[Image, Mask]:
    """Crop an image to its ink and a margin, and return the crop's grey levels and ink mask.

    Ruled lines along the top and bottom are erased first. A blank image is cropped to a corner.
    """
    image = _without_rules(image)
    ink = ink_mask(image)
    left, top, width, height = cv2.boundingRect(ink.view(np.uint8))
    window = np.s_[
        max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin
    ]
    return image[window], ink[window]


def centred(image: Image, height: int, width: int) -> Image:
    """Pad an image with zeros on all sides, so that it is centred in at least this size."""
    missing = max(0, height - image.shape[0]), max(0, width - image.shape[1])
    return np.pad(image, [(each // 2, each - each // 2) for each in missing])


def _without_rules(image: Image) -> Image:
    """Erase the lines of a form's cell that a cropped word often keeps at its top or bottom."""
    height, width = image.shape
    if width < SHORTEST_RULE or height < 4 * RULE_DEPTH:
        return image
    paper = np.median(image[::4, ::4])
    edges = np.r_[:RULE_DEPTH, -RULE_DEPTH:0]
    cleaned = image.copy()
    cleaned[edges[np.mean(image[edges] < paper - RULE_CONTRAST, axis=1) > RULE_SPAN]] = paper
    return cleaned


def scaled(image: Image, across: float, down: float) -> Image:
    """Resize an image by a factor for each axis, averaging as it shrinks."""
    size = max(1, round(image.shape[1] * across)), max(1, round(image.shape[0] * down))
    if size == image.shape[::-1]:
        return image
    interpolation = cv2.INTER_CUBIC if across * down > 1 else cv2.INTER_AREA
    return np.asarray(cv2.resize(image, size, interpolation=interpolation), np.uint8)


def rotated(image: Image, degrees: float, fill: int) -> Image:
    """Turn an image anticlockwise, on a canvas of the level `fill` that holds all of it."""
    sides = np.array(image.shape[::-1])
    matrix = cv2.getRotationMatrix2D(((sides - 1) / 2).tolist(), degrees, 1)
    canvas = np.ceil(np.abs(matrix[:, :2]) @ sides).astype(int)
    matrix[:, 2] += (canvas - sides) / 2
    turned = cv2.warpAffine(image, matrix, canvas.tolist(), flags=cv2.INTER_CUBIC, borderValue=fill)
    return np.asarray(turned, np.uint8)
