"""What stays the same in everything that one writer writes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from string import ascii_lowercase

import numpy as np

from writerid_bench.data.synthetic.curves import ripple, split_like
from writerid_bench.data.synthetic.glyphs import CURSIVE, JOIN_HEIGHT, PRINT, Glyph, load_glyphs
from writerid_bench.data.synthetic.style import Style, writer_style

# Even fluent writers often drop the copybook's ornate forms of these letters.
_OFTEN_PRINTED = "bfkprsvwxz"


@dataclass(frozen=True)
class Hand:
    style: Style
    glyphs: Mapping[str, Glyph]
    lift_chance: Mapping[str, float]
    """How likely the pen is to leave the paper after each letter."""
    trim: int
    """Points left off a lead-in or lead-out that joins nothing."""


def draw_hand(rng: np.random.Generator) -> Hand:
    printing = rng.uniform(0.0, 0.9)
    lifting = rng.uniform(0.03, 0.4)
    return Hand(
        style=writer_style(rng),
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
