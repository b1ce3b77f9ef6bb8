"""Letter shapes from Hershey's single-stroke fonts, and geometric operations on their strokes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

Stroke = NDArray[np.complex128]
"""(points,) pen positions x + iy from pen down to pen up, with y pointing up."""

JOIN_HEIGHT = 4 / 9
"""Where cursive letters meet, in x-heights above the baseline."""


def resample(stroke: Stroke, step: float, power: float = 1.0) -> Stroke:
    """Return evenly spaced points along a stroke, counting each segment as its length ** power."""
    travelled = np.concatenate(([0.0], np.cumsum(np.abs(stroke[1:] - stroke[:-1]) ** power)))
    count = int(travelled[-1] / step) + 2
    stops = np.arange(count) * (travelled[-1] / (count - 1))
    resampled: Stroke = np.interp(stops, travelled, stroke)
    return resampled


def smooth(stroke: Stroke, sigma: float) -> Stroke:
    """Return the stroke with its corners rounded by a Gaussian of `sigma` points."""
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
    """Cut concatenated points back into strokes with the lengths of `strokes`."""
    ends = np.cumsum([len(stroke) for stroke in strokes]).tolist()
    return [points[start:end] for start, end in zip([0, *ends], ends, strict=False)]


@dataclass(frozen=True)
class Glyph:
    """One form of a letter, in x-heights from its left edge on the baseline."""

    strokes: tuple[Stroke, ...]
    advance: float
    lead_in: bool
    """Whether the first stroke starts where the previous letter can join it."""
    lead_out: bool
    """Whether the last stroke ends where the next letter can join it."""


@dataclass(frozen=True)
class Font:
    """A Hershey font and its measurements in font units, where y points down."""

    file: str
    guide_lines: tuple[int, int, int, int]
    """Ascender line, x-line, baseline and descender line."""
    x_unit: float
    slant: float
    joined: bool


CURSIVE = Font("cursive.jhf", (-12, 0, 9, 21), x_unit=11.0, slant=0.4, joined=True)
PRINT = Font("print.jhf", (-12, -5, 9, 16), x_unit=16.0, slant=0.0, joined=False)

_GUIDE_HEIGHTS = (2.0, 1.0, 0.0, -1.0)
_JOIN_Y = 4


@cache
def load_glyphs(font: Font) -> Mapping[str, Glyph]:
    """Return the font's letters a to z, upright and on the guide lines that all fonts share."""
    records = (files(__package__) / "hershey" / font.file).read_text("ascii").splitlines()
    return {
        letter: _parse(record, font)
        for letter, record in zip(ascii_lowercase, records, strict=True)
    }


def _parse(record: str, font: Font) -> Glyph:
    """Parse an 8-character header, two edges, then x y pairs, in which " R" lifts the pen."""
    left, right = _decode(record[8:10])
    strokes = [np.array(_decode(run), float).view(np.complex128) for run in record[10:].split(" R")]
    entry, exit_ = complex(left, _JOIN_Y), complex(right, _JOIN_Y)
    # Dots and bars go in the middle, out of the way of the joins.
    strokes.sort(key=lambda stroke: int(stroke[-1] == exit_) - int(stroke[0] == entry))
    return Glyph(
        strokes=tuple(_upright(stroke - left, font) for stroke in strokes),
        advance=(right - left) / font.x_unit,
        lead_in=font.joined and bool(strokes[0][0] == entry),
        lead_out=font.joined and bool(strokes[-1][-1] == exit_),
    )


def _decode(characters: str) -> list[int]:
    return [ord(character) - ord("R") for character in characters]


def _upright(stroke: Stroke, font: Font) -> Stroke:
    # A pen slows down in curves, where the font's segments are short. With points spaced by the
    # root of segment length, smoothing rounds the corners but leaves small loops open.
    stroke = resample(stroke, step=0.5, power=0.5)
    x = (stroke.real + font.slant * (stroke.imag - _JOIN_Y)) / font.x_unit
    return x + 1j * np.interp(stroke.imag, font.guide_lines, _GUIDE_HEIGHTS)
