"""Writing a word in a synthetic writer's hand, and rendering it as a scanned image."""

import re
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image
from writerid_bench.data.synthetic.glyphs import (
    JOIN_HEIGHT,
    Stroke,
    resample,
    ripple,
    smooth,
    split_like,
)
from writerid_bench.data.synthetic.hand import Hand, Style, drifted, random_hand

_ROWS = (
    ("a", "of", "the", "with", "quick", "people", "because", "question"),
    ("i", "to", "and", "just", "every", "should", "example", "anything"),
    ("e", "in", "you", "have", "world", "family", "through", "remember"),
    ("s", "by", "for", "size", "might", "before", "journey", "possible"),
    ("o", "we", "was", "back", "found", "always", "picture", "together"),
    ("n", "up", "box", "from", "place", "number", "morning", "language"),
    ("t", "go", "but", "give", "dozen", "little", "require", "children"),
    ("d", "my", "his", "know", "after", "object", "between", "movement"),
)

VOCABULARY: tuple[str, ...] = tuple(word for row in _ROWS for word in row)
"""Word i has (i % 8) + 1 letters, so any eight words in a row hold every length."""

_JOIN_POINTS = 2
"""Points taken off each side of a join, so that it can bridge letters at different heights."""

_MARGIN = 6
"""Pixels between the pen's path and the border: half the widest stroke, and a little paper."""


def trace_word(text: str, hand: Hand, style: Style, rng: np.random.Generator) -> list[Stroke]:
    """Return the pen strokes of a word in this hand and style, in pixels from near the origin."""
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
    """Return the point at which a join runs into a letter that has no lead-in."""
    points = np.concatenate(letter)
    return points[[np.abs(points - complex(left, JOIN_HEIGHT + 0.2)).argmin()]]


def _flow(stroke: Stroke, style: Style) -> Stroke:
    """Turn a polyline into a smooth pen movement.

    Writing is a horizontal and a vertical oscillation. Adding vertical speed to x shifts their
    phase, which opens or closes the loops.
    """
    stroke = smooth(stroke, style.roundness)
    rise = stroke.imag[2:] - stroke.imag[:-2]
    return stroke[1:-1] + style.looping * rise


@dataclass(frozen=True)
class PageLook:
    """The grey levels of a synthetic page's paper and ink, and the deviation of its noise."""

    paper: float
    ink: float
    grain: float


def random_page_look(rng: np.random.Generator) -> PageLook:
    """Return random shades of paper and ink, and a random level of noise, for one page."""
    return PageLook(
        paper=rng.uniform(232, 252), ink=rng.uniform(15, 85), grain=rng.uniform(0.8, 2.2)
    )


def render(strokes: list[Stroke], style: Style, look: PageLook, rng: np.random.Generator) -> Image:
    """Draw pen strokes as a noisy grey image, cropped to the ink with a small margin."""
    # After saturation, a line is about two standard deviations wide.
    sigma = style.pen_width / 2
    points, ink = _deposits(strokes, style, rng)
    # Scaled so that a straight line at normal pressure has a density of one along its middle.
    density = cv2.GaussianBlur(_splat(points, ink * sigma * np.sqrt(2 * np.pi)), (0, 0), sigma)
    # Saturation gives strokes a firm edge, and lets crossings and slow turns run darker.
    cover = 1 - np.exp(-2.6 * density * density * np.sqrt(density))
    noise = rng.standard_normal(cover.shape, dtype=np.float32)
    grey = look.paper + (look.ink - look.paper) * cover + look.grain * (1 + 3 * cover) * noise
    image: Image = np.rint(grey).clip(0, 255).astype(np.uint8)
    return image


def _deposits(
    strokes: list[Stroke], style: Style, rng: np.random.Generator
) -> tuple[Stroke, NDArray[np.float64]]:
    """Return points under a pixel apart along the strokes, and the ink left at each."""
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
    """Divide each point's ink among the four pixels around it, on a canvas that just fits."""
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


def write_word(text: str, *, seed: int, writer: int, page: int, sample: int) -> Image:
    """Return an image of `text` in a synthetic writer's hand, cropped with a small margin.

    The hand depends only on (seed, writer), and the page's drift, ink and paper only on (seed,
    writer, page), so a dataset can grow without changing the samples that it has.
    """
    if not re.fullmatch("[a-z]+", text):
        raise ValueError(f"cannot write {text!r}: use one or more of the letters a to z")
    for name, number in {"seed": seed, "writer": writer, "page": page, "sample": sample}.items():
        if number < 0:
            raise ValueError(f"{name} is {number}: use 0 or more")
    hand = _hand(seed, writer)
    page_rng = _stream(seed, writer, page)
    sample_rng = _stream(seed, writer, page, sample)
    style = drifted(drifted(hand.style, page_rng, "page"), sample_rng, "sample")
    strokes = trace_word(text, hand, style, sample_rng)
    return render(strokes, style, random_page_look(page_rng), sample_rng)


@lru_cache(maxsize=1024)
def _hand(seed: int, writer: int) -> Hand:
    return random_hand(_stream(seed, writer))


def _stream(seed: int, *key: int) -> np.random.Generator:
    # A plain list of seeds is padded with zeros, which would give a writer and their page 0 the
    # same stream. Spawn keys are not.
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
