"""Cutting a sample to its handwriting, and padding that again."""

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask
from writerid_bench.imaging.ink import ink_of

SHORTEST_RULE = 100
RULE_DEPTH = 6
RULE_CONTRAST = 20
RULE_SPAN = 0.9


def cut_to_ink(image: Image, margin: int) -> tuple[Image, Mask]:
    """The box around the ink, as grey levels and as ink. A blank image is cut to a corner."""
    image = _without_rules(image)
    ink = ink_of(image)
    left, top, width, height = cv2.boundingRect(ink.view(np.uint8))
    window = np.s_[
        max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin
    ]
    return image[window], ink[window]


def centred(image: Image, height: int, width: int) -> Image:
    """Amid zeros, to at least that size."""
    missing = max(0, height - image.shape[0]), max(0, width - image.shape[1])
    return np.pad(image, [(each // 2, each - each // 2) for each in missing])


def _without_rules(image: Image) -> Image:
    """A word cut from a form often keeps a line of its cell, along its top or bottom edge."""
    height, width = image.shape
    if width < SHORTEST_RULE or height < 4 * RULE_DEPTH:
        return image
    paper = np.median(image[::4, ::4])
    edges = np.r_[:RULE_DEPTH, -RULE_DEPTH:0]
    cleaned = image.copy()
    cleaned[edges[np.mean(image[edges] < paper - RULE_CONTRAST, axis=1) > RULE_SPAN]] = paper
    return cleaned
