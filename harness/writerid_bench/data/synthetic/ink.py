"""Pen strokes as a scanner sees them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image
from writerid_bench.data.synthetic.curves import Stroke, resample
from writerid_bench.data.synthetic.style import Style

_MARGIN = 6
"""Pixels between the pen's path and the border: half the widest stroke, and a little paper."""


@dataclass(frozen=True)
class Sheet:
    """The look of one scanned page, in grey levels."""

    paper: float
    ink: float
    grain: float


def draw_sheet(rng: np.random.Generator) -> Sheet:
    return Sheet(paper=rng.uniform(232, 252), ink=rng.uniform(15, 85), grain=rng.uniform(0.8, 2.2))


def render(strokes: list[Stroke], style: Style, sheet: Sheet, rng: np.random.Generator) -> Image:
    # After saturation, a line is about two standard deviations wide.
    sigma = style.pen_width / 2
    points, ink = _deposits(strokes, style, rng)
    # Scaled so that a straight line at normal pressure has a density of one along its middle.
    density = cv2.GaussianBlur(_splat(points, ink * sigma * np.sqrt(2 * np.pi)), (0, 0), sigma)
    # Saturation gives strokes a firm edge, and lets crossings and slow turns run darker.
    cover = 1 - np.exp(-2.6 * density * density * np.sqrt(density))
    noise = rng.standard_normal(cover.shape, dtype=np.float32)
    grey = sheet.paper + (sheet.ink - sheet.paper) * cover + sheet.grain * (1 + 3 * cover) * noise
    image: Image = np.rint(grey).clip(0, 255).astype(np.uint8)
    return image


def _deposits(
    strokes: list[Stroke], style: Style, rng: np.random.Generator
) -> tuple[Stroke, NDArray[np.float64]]:
    """Points under a pixel apart along the strokes, and the ink that the pen leaves at each."""
    dense = [resample(stroke, step=0.7) for stroke in strokes]
    points = np.concatenate([stroke[1:] for stroke in dense])
    steps = points - np.concatenate([stroke[:-1] for stroke in dense])
    # A dot hardly moves the pen, yet leaves a full blot.
    counts = [len(stroke) - 1 for stroke in dense]
    lengths = np.maximum(np.abs(steps), 1.8 * style.pen_width / np.repeat(counts, counts))
    knots = rng.uniform(0.78, 1.22, len(points) // 25 + 2)
    pressure = np.interp(np.arange(len(points)) / 25, np.arange(len(knots)), knots)
    return points, pressure * (lengths - style.shading * steps.imag)


def _splat(points: Stroke, ink: NDArray[np.float64]) -> NDArray[np.float32]:
    """Share each point's ink among the four pixels around it, on a canvas that just fits."""
    x = points.real - points.real.min() + _MARGIN
    y = points.imag.max() - points.imag + _MARGIN
    height, width = round(y.max()) + _MARGIN + 1, round(x.max()) + _MARGIN + 1
    column, row = x.astype(np.int64), y.astype(np.int64)
    right, below = x - column, y - row
    pixel = row * width + column
    upper, lower = ink * (1 - below), ink * below
    canvas = np.bincount(
        np.concatenate((pixel, pixel + 1, pixel + width, pixel + width + 1)),
        np.concatenate((upper * (1 - right), upper * right, lower * (1 - right), lower * right)),
        minlength=height * width,
    )
    return canvas.reshape(height, width).astype(np.float32)
