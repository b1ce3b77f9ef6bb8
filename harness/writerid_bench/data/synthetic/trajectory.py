"""The path of the pen through one word."""

import numpy as np

from writerid_bench.data.synthetic.curves import Stroke, ripple, smooth, split_like
from writerid_bench.data.synthetic.glyphs import JOIN_HEIGHT
from writerid_bench.data.synthetic.hand import Hand
from writerid_bench.data.synthetic.style import Style

_JOIN_POINTS = 2
"""Points taken off each side of a join, so that it can bridge letters at different heights."""


def trace_word(text: str, hand: Hand, style: Style, rng: np.random.Generator) -> list[Stroke]:
    """The word's strokes in pixels, starting near the origin."""
    strokes = [_flow(stroke, style) for stroke in _join_letters(text, hand, style, rng)]
    points = np.concatenate(strokes)
    points = ripple(points, rng, style.untidiness, wavelength=3.5)
    points = ripple(points, rng, style.untidiness, wavelength=12.0)
    y = points.imag
    y = y + (style.ascender - 1) * (y - 1).clip(min=0) + (style.descender - 1) * y.clip(max=0)
    x = style.width * points.real + np.tan(style.slant) * y
    return split_like(style.x_height * (x + 1j * (y + style.skew * x)), strokes)


def _join_letters(text: str, hand: Hand, style: Style, rng: np.random.Generator) -> list[Stroke]:
    strokes: list[Stroke] = []
    left = 0.0
    pen_down = False
    for position, letter in enumerate(text, start=1):
        glyph = hand.glyphs[letter]
        width, height = 1 + style.untidiness * rng.uniform(-2.5, 2.5, 2)
        own = [left + width * part.real + 1j * height * part.imag for part in glyph.strokes]
        if glyph.lead_in and pen_down:
            own[0] = np.concatenate((strokes.pop()[:-_JOIN_POINTS], own[0][_JOIN_POINTS:]))
        elif glyph.lead_in:
            own[0] = own[0][hand.trim :]
        elif pen_down:
            strokes[-1] = np.append(strokes[-1][:-_JOIN_POINTS], _landing(own, left))
        pen_down = (
            glyph.lead_out and position < len(text) and rng.random() >= hand.lift_chance[letter]
        )
        if glyph.lead_out and not pen_down:
            own[-1] = own[-1][: -hand.trim]
        strokes += own
        left += width * glyph.advance + style.spacing
    return strokes


def _landing(letter: list[Stroke], left: float) -> Stroke:
    """Where a join runs into a letter that has no lead-in."""
    points = np.concatenate(letter)
    return points[[np.abs(points - complex(left, JOIN_HEIGHT + 0.2)).argmin()]]


def _flow(stroke: Stroke, style: Style) -> Stroke:
    """Turn a polyline into a movement.

    Writing is a horizontal and a vertical oscillation. Adding vertical speed to x shifts their
    phase, which opens or closes the loops.
    """
    stroke = smooth(stroke, style.roundness)
    rise = stroke.imag[2:] - stroke.imag[:-2]
    return stroke[1:-1] + style.looping * rise
