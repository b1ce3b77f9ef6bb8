"""Geometry of pen strokes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Stroke = NDArray[np.complex128]
"""(points,) pen positions x + iy from pen down to pen up, with y pointing up."""


def resample(stroke: Stroke, step: float, power: float = 1.0) -> Stroke:
    """Space points evenly along the stroke, counting each segment as its length ** power."""
    travelled = np.concatenate(([0.0], np.cumsum(np.abs(stroke[1:] - stroke[:-1]) ** power)))
    count = int(travelled[-1] / step) + 2
    stops = np.arange(count) * (travelled[-1] / (count - 1))
    resampled: Stroke = np.interp(stops, travelled, stroke)
    return resampled


def smooth(stroke: Stroke, sigma: float) -> Stroke:
    """Round the corners with a Gaussian of `sigma` points."""
    radius = int(3 * sigma) + 1
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    # The pen rests at both ends, which keeps the stroke from shrinking.
    rested = np.concatenate((stroke[:1].repeat(2 * radius), stroke, stroke[-1:].repeat(2 * radius)))
    return np.convolve(rested, kernel / kernel.sum(), "valid").astype(np.complex128, copy=False)


def ripple(points: Stroke, rng: np.random.Generator, size: float, wavelength: float) -> Stroke:
    """Displace points by a smooth random field, with standard deviation `size` on each axis.

    The field depends on position alone, so strokes that touch or retrace each other still do.
    """
    waves = 4
    kx, ky = rng.normal(0.0, 2 * np.pi / wavelength, (2, waves, 1))
    phase = rng.uniform(0.0, 2 * np.pi, (waves, 1))
    dx, dy = rng.normal(0.0, size * np.sqrt(2 / waves), (2, waves, 1))
    field = np.sin(kx * points.real + ky * points.imag + phase)
    rippled: Stroke = points + ((dx + 1j * dy) * field).sum(axis=0)
    return rippled


def split_like(points: Stroke, strokes: Sequence[Stroke]) -> list[Stroke]:
    """Cut the points of concatenated strokes back into strokes."""
    ends = np.cumsum([len(stroke) for stroke in strokes]).tolist()
    return [points[start:end] for start, end in zip([0, *ends], ends, strict=False)]
