"""Keeping only what lies inside the text lines that an ALTO or PAGE file outlines."""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Mask, Matrix
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.layout_xml import REMEDY, Layout, layout_of

MARGIN, FADE = 0.05, 0.1
"""How far the image is kept beyond an outline, and then fades into paper, in line heights."""
COARSE_LINE = 12
"""The height of a line, in pixels, at which the paper's tone is estimated."""
WIDER_WEIGHT = 0.1
"""The share of paper nearby that counts as much as the tone of the wider surroundings."""
SAME_SHAPE = 0.02


def within_outlines(image: Image, file: Path, page: int | None = None) -> Image:
    """Return an image with plain paper outside the handwritten lines of its ALTO or PAGE file.

    `file` is the image's own file, and `page` its number there. Without such an XML file, the very
    same array is returned. Raises `UnusableImage` if the XML is malformed or does not fit.
    """
    if (layout := layout_of(file, page or 1)) is None:
        return image
    lines, inside = _in_pixels(layout, *image.shape[::-1]), np.zeros_like(image)
    for line in lines:
        # In one call, overlapping outlines would cancel each other.
        cv2.fillPoly(inside, [line], [1])
    if not inside.any():
        raise UnusableImage(f"{layout.source} outlines no handwriting in the image; {REMEDY}")
    height = max(1, float(np.median([min(cv2.minAreaRect(line)[1]) for line in lines])))
    distance = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    faded = ((distance / height - MARGIN) / FADE).clip(0, 1)
    paper = _paper(image, inside.view(np.bool_), height)
    return np.asarray(cv2.blendLinear(image, paper, 1 - faded, faded), np.uint8)


def _in_pixels(layout: Layout, width: int, height: int) -> list[NDArray[np.int32]]:
    size = np.array([width, height])
    scale = size / (layout.size or size)
    across, down = size[::-1] / (layout.size or size)
    if not math.isclose(*scale, rel_tol=5 * SAME_SHAPE) and math.isclose(
        across, down, rel_tol=SAME_SHAPE
    ):
        raise UnusableImage(f"{layout.source} is for the image turned on its side; {REMEDY}")
    return [np.rint((line * scale).clip(-size, 2 * size)).astype(np.int32) for line in layout.lines]


def _paper(image: Image, inside: Mask, line_height: float) -> Image:
    """Return the tone of the paper inside the outlines, continued smoothly over the whole image."""
    step = max(1, round(line_height / COARSE_LINE))
    coarse, known = np.ascontiguousarray(image[::step, ::step]), inside[::step, ::step]
    if not known.any():
        return np.full_like(image, np.median(image[inside]))
    # Ink is what differs from the local median, whether it is darker or lighter than its paper.
    deviation = cv2.absdiff(coarse, cv2.medianBlur(coarse, 2 * COARSE_LINE + 1))
    known = known & (deviation <= 2 * np.median(deviation[known]))
    paper = _filled(coarse * known.astype(np.float32), known.astype(np.float32))
    return np.rint(cv2.resize(paper, image.shape[::-1])).astype(np.uint8)


def _filled(weighted: Matrix, weights: Matrix) -> Matrix:
    """Return a local weighted mean, which comes from ever coarser copies where weights are 0."""
    if min(weights.shape) < 4:
        return np.full_like(weighted, weighted.sum() / weights.sum())
    wider = _filled(*(np.asarray(cv2.pyrDown(each), np.float32) for each in (weighted, weights)))
    prior = cv2.pyrUp(wider, dstsize=weights.shape[::-1])
    total, weight = (cv2.blur(each, (5, 5)) for each in (weighted, weights))
    return np.asarray((total + WIDER_WEIGHT * prior) / (weight + WIDER_WEIGHT), np.float32)
