import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files
from string import ascii_lowercase

import cv2
import numpy as np
import pytest

from writerid_bench.arrays import Image, Mask, Matrix
from writerid_bench.data.synthetic import VOCABULARY, write_word
from writerid_bench.data.synthetic.glyphs import CURSIVE, load_glyphs
from writerid_bench.data.synthetic.hand import random_hand
from writerid_bench.data.synthetic.words import PageLook, render, trace_word

FIRST = {"seed": 0, "writer": 0, "page": 0, "sample": 0}
HAND = random_hand(np.random.default_rng(0))
CLEAN_PAGE = PageLook(paper=255, ink=0, grain=0)


def ink_mask(image: Image) -> Mask:
    """Light upstrokes count too: they can have under half the contrast of the darkest ink."""
    return image < (int(image.min()) + 2 * np.median(image)) / 3


def write_page(writer: int, page: int, words: int) -> list[Image]:
    return [
        write_word(VOCABULARY[(page * words + i) % 64], seed=0, writer=writer, page=page, sample=i)
        for i in range(words)
    ]


def edge_directions(image: Image) -> Matrix:
    dx, dy = cv2.spatialGradient(image)
    counts, _ = np.histogram(np.arctan2(dy, dx) % np.pi, 16, (0, np.pi), weights=np.hypot(dx, dy))
    return np.asarray(np.sqrt(counts / counts.sum()))


def grey_levels(image: Image) -> Matrix:
    return np.sqrt(np.bincount(image.ravel() // 8, minlength=32) / image.size)


def nearest_mean_top1(features: Matrix) -> float:
    """Features are (writers, pages, words, columns), and the last page is held out."""
    means = features[:, :-1].mean(axis=(1, 2))
    guesses = np.linalg.norm(features[:, -1, :, None] - means, axis=-1).argmin(axis=-1)
    return float((guesses == np.arange(len(means))[:, None]).mean())


def test_vocabulary_cycles_through_lengths_and_covers_the_alphabet() -> None:
    assert len(set(VOCABULARY)) == 64
    assert [len(word) for word in VOCABULARY] == [1, 2, 3, 4, 5, 6, 7, 8] * 8
    assert set("".join(VOCABULARY)) == set(ascii_lowercase)


def test_every_letter_is_dark_on_light_with_a_small_margin() -> None:
    for writer in range(20):
        for sample, letter in enumerate(ascii_lowercase):
            image = write_word(letter, seed=1, writer=writer, page=0, sample=sample)
            assert image.dtype == np.uint8
            assert image.min() < 150 < 220 < np.median(image)
            rows, columns = np.nonzero(ink_mask(image))
            height, width = image.shape
            margins = rows.min(), columns.min(), height - 1 - rows.max(), width - 1 - columns.max()
            assert 2 <= min(margins) <= max(margins) <= 12


def test_words_have_the_size_of_scanned_handwriting() -> None:
    images = [image for writer in range(20) for image in write_page(writer, 0, 8)]
    letters = 20 * sum(range(1, 9))
    assert 48 <= np.median([image.shape[0] for image in images]) <= 72
    assert 20 <= sum(image.shape[1] for image in images) / letters <= 27


@pytest.mark.parametrize("key", FIRST)
def test_each_part_of_the_key_changes_the_image(key: str) -> None:
    other = write_word("people", **{**FIRST, key: 1})
    assert not np.array_equal(write_word("people", **FIRST), other)


def test_order_and_threads_do_not_change_an_image() -> None:
    def write(number: int) -> bytes:
        return write_word("quick", seed=2, writer=number % 5, page=0, sample=number).tobytes()

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(write, reversed(range(40))))
    assert threaded[::-1] == [write(number) for number in range(40)]


def test_another_process_writes_the_same_image() -> None:
    script = (
        "from writerid_bench.data.synthetic import write_word;"
        f"print(write_word('quick', **{FIRST}).tobytes().hex())"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "random"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert bytes.fromhex(printed) == write_word("quick", **FIRST).tobytes()


def test_paper_tone_belongs_to_the_page() -> None:
    tones = np.array([[np.median(word) for word in write_page(0, page, 8)] for page in range(8)])
    assert np.ptp(tones, axis=1).max() <= 2
    assert np.ptp(tones.mean(axis=1)) >= 8


def test_shape_identifies_writers_imperfectly_and_grey_levels_hardly_at_all() -> None:
    writers = [[write_page(writer, page, 12) for page in range(4)] for writer in range(12)]
    by_shape, by_grey = (
        nearest_mean_top1(np.array([[list(map(feature, p)) for p in pages] for pages in writers]))
        for feature in (edge_directions, grey_levels)
    )
    assert 0.35 < by_shape < 0.9
    assert by_grey < 0.25


@pytest.mark.parametrize(("lift_chance", "strokes"), [(0.0, 1), (1.0, 4)])
def test_cursive_letters_join_unless_the_pen_lifts(lift_chance: float, strokes: int) -> None:
    lifts = dict.fromkeys(ascii_lowercase, lift_chance)
    hand = replace(HAND, glyphs=load_glyphs(CURSIVE), lift_chance=lifts)
    # The font draws each of these letters in one stroke.
    assert len(trace_word("flrz", hand, hand.style, np.random.default_rng(0))) == strokes


def test_slant_moves_ink_to_the_right_in_proportion_to_its_height() -> None:
    style = replace(HAND.style, skew=0.0)
    upright, leaning = (
        np.concatenate(trace_word("light", HAND, replace(style, slant=s), np.random.default_rng(0)))
        for s in (0.0, 0.4)
    )
    np.testing.assert_allclose(leaning, upright + np.tan(0.4) * upright.imag, atol=1e-9)


@pytest.mark.parametrize("pen_width", [2.0, 3.5])
def test_a_line_is_as_wide_as_the_pen_and_has_soft_edges(pen_width: float) -> None:
    style = replace(HAND.style, pen_width=pen_width)
    image = render([np.array([0, 200 + 10j])], style, CLEAN_PAGE, np.random.default_rng(0))
    assert (1 - image / 255).sum() / 200 == pytest.approx(pen_width, rel=0.15)
    assert len(np.unique(image)) > 100


@pytest.mark.parametrize("text", ["", "The", "two words", "café", "a\n"])
def test_text_outside_the_alphabet_is_refused(text: str) -> None:
    with pytest.raises(ValueError, match="letters a to z"):
        write_word(text, **FIRST)


@pytest.mark.parametrize("key", FIRST)
def test_a_negative_number_is_refused_by_name(key: str) -> None:
    with pytest.raises(ValueError, match=f"{key} is -1"):
        write_word("a", **{**FIRST, key: -1})


def test_the_font_data_ships_with_its_acknowledgements() -> None:
    notice = (files("writerid_bench.data.synthetic") / "hershey" / "NOTICE").read_text()
    assert "National Bureau of Standards" in notice
    assert "Cognition, Inc." in notice
