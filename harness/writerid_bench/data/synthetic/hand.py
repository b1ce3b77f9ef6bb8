"""A synthetic writer's handwriting: their letter shapes, and a style that varies by page."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from string import ascii_lowercase
from typing import Literal

import numpy as np

from writerid_bench.data.synthetic.glyphs import (
    CURSIVE,
    JOIN_HEIGHT,
    PRINT,
    Glyph,
    load_glyphs,
    ripple,
    split_like,
)

# Even fluent writers often drop the copybook's ornate forms of these letters.
_OFTEN_PRINTED = "bfkprsvwxz"


@dataclass(frozen=True)
class Style:
    """The geometry and the pen of a piece of synthetic handwriting."""

    slant: float
    """The slant in radians to the right of upright."""
    x_height: float
    """The height of a small letter in pixels. Other lengths are in x-heights unless stated."""
    width: float
    """Horizontal stretch of the letters."""
    spacing: float
    ascender: float
    descender: float
    roundness: float
    """How far corners are smoothed, in points of a stroke."""
    looping: float
    """Positive opens anticlockwise turns into garlands, negative clockwise ones into arcades."""
    untidiness: float
    """How far strokes stray from the writer's own letter shapes."""
    skew: float
    """Rise of the baseline per unit of length."""
    pen_width: float
    """The width of a stroke in pixels."""
    shading: float
    """How much heavier downstrokes are than upstrokes."""


@dataclass(frozen=True)
class _Trait:
    """The range of writers' habits, and standard deviations around a habit."""

    low: float
    high: float
    per_page: float
    per_sample: float


_TRAITS = {
    "slant": _Trait(-0.25, 0.6, per_page=0.03, per_sample=0.035),
    "x_height": _Trait(16.0, 22.0, per_page=0.6, per_sample=0.7),
    "width": _Trait(0.75, 1.1, per_page=0.025, per_sample=0.035),
    "spacing": _Trait(-0.05, 0.2, per_page=0.02, per_sample=0.02),
    "ascender": _Trait(0.8, 1.55, per_page=0.05, per_sample=0.08),
    "descender": _Trait(0.75, 1.45, per_page=0.05, per_sample=0.08),
    "roundness": _Trait(1.3, 3.2, per_page=0.1, per_sample=0.15),
    "looping": _Trait(-0.35, 0.6, per_page=0.04, per_sample=0.05),
    "untidiness": _Trait(0.035, 0.065, per_page=0.004, per_sample=0.004),
    "skew": _Trait(-0.02, 0.04, per_page=0.012, per_sample=0.015),
    "pen_width": _Trait(1.9, 2.8, per_page=0.1, per_sample=0.05),
    "shading": _Trait(0.0, 0.3, per_page=0.02, per_sample=0.02),
}


def drifted(style: Style, rng: np.random.Generator, scope: Literal["page", "sample"]) -> Style:
    """Return the style with the random drift of one page, or of one sample on a page."""
    deviations = [getattr(trait, f"per_{scope}") for trait in _TRAITS.values()]
    # Clipping keeps widths and sizes positive for every seed.
    steps = rng.standard_normal(len(deviations)).clip(-2.5, 2.5) * deviations
    return Style(
        **{name: getattr(style, name) + step for name, step in zip(_TRAITS, steps, strict=True)}
    )


@dataclass(frozen=True)
class Hand:
    """A synthetic writer's usual style, letter shapes and habits of joining letters."""

    style: Style
    glyphs: Mapping[str, Glyph]
    lift_chance: Mapping[str, float]
    """How likely the pen is to leave the paper after each letter."""
    trim: int
    """Points left off a lead-in or lead-out that joins nothing."""


def random_hand(rng: np.random.Generator) -> Hand:
    """Return a new synthetic writer with a random style and random letter shapes."""
    printing = rng.uniform(0.0, 0.9)
    lifting = rng.uniform(0.03, 0.4)
    return Hand(
        style=Style(
            **{name: rng.uniform(trait.low, trait.high) for name, trait in _TRAITS.items()}
        ),
        glyphs={
            letter: _personalise(_allograph(letter, printing, rng), rng)
            for letter in ascii_lowercase
        },
        lift_chance={letter: rng.beta(lifting, 1 - lifting) for letter in ascii_lowercase},
        trim=int(rng.integers(1, 8)),
    )


def _allograph(letter: str, printing: float, rng: np.random.Generator) -> Glyph:
    chance = printing if letter in _OFTEN_PRINTED else printing**2 / 3
    return load_glyphs(PRINT if rng.random() < chance else CURSIVE)[letter]


def _personalise(glyph: Glyph, rng: np.random.Generator) -> Glyph:
    width, height = np.exp(rng.normal(0.0, (0.12, 0.08)))
    lean = rng.normal(0.0, 0.08)
    points = ripple(np.concatenate(glyph.strokes), rng, size=0.07, wavelength=3.2)
    x = width * points.real + lean * (points.imag - JOIN_HEIGHT)
    strokes = split_like(x + 1j * height * points.imag, glyph.strokes)
    return replace(glyph, strokes=tuple(strokes), advance=width * glyph.advance)
