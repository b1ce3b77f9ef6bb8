"""One word image from a writer, a page and a sample number."""

import re
from functools import lru_cache

import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.data.synthetic.hand import Hand, draw_hand
from writerid_bench.data.synthetic.ink import draw_sheet, render
from writerid_bench.data.synthetic.style import page_style, sample_style
from writerid_bench.data.synthetic.trajectory import trace_word


def write_word(text: str, *, seed: int, writer: int, page: int, sample: int) -> Image:
    """Write `text`, cropped to the ink with a small margin.

    The hand depends only on (seed, writer), and the page's drift, ink and paper only on
    (seed, writer, page), so a dataset can grow without changing the samples that it has.
    """
    if not re.fullmatch("[a-z]+", text):
        raise ValueError(f"cannot write {text!r}: use one or more of the letters a to z")
    for name, number in {"seed": seed, "writer": writer, "page": page, "sample": sample}.items():
        if number < 0:
            raise ValueError(f"{name} is {number}: use 0 or more")
    hand = _hand(seed, writer)
    page_rng = _stream(seed, writer, page)
    sample_rng = _stream(seed, writer, page, sample)
    style = sample_style(page_style(hand.style, page_rng), sample_rng)
    strokes = trace_word(text, hand, style, sample_rng)
    return render(strokes, style, draw_sheet(page_rng), sample_rng)


@lru_cache(maxsize=1024)
def _hand(seed: int, writer: int) -> Hand:
    return draw_hand(_stream(seed, writer))


def _stream(seed: int, *key: int) -> np.random.Generator:
    # A plain list of seeds is padded with zeros, which would give a writer and their page 0 the
    # same stream. Spawn keys are not.
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
