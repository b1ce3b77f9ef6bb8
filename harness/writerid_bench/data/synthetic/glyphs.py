"""The copybook: Hershey's single-stroke letters, upright and on common guide lines."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import ascii_lowercase

import numpy as np

from writerid_bench.data.synthetic.curves import Stroke, resample

JOIN_HEIGHT = 4 / 9
"""Where cursive letters meet, in x-heights above the baseline."""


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
    records = (files(__package__) / "hershey" / font.file).read_text("ascii").splitlines()
    return {
        letter: _parse(record, font)
        for letter, record in zip(ascii_lowercase, records, strict=True)
    }


def _parse(record: str, font: Font) -> Glyph:
    """A record is an 8-character header, two edges, then x y pairs; " R" lifts the pen."""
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
