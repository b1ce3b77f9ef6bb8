"""Finding the handwriting on synthetic pages, and cutting it into pieces."""

from itertools import pairwise

import cv2
import numpy as np
import pytest

from tests.pages import write_line, write_page
from writerid_bench.data.synthetic import write_word
from writerid_bench.imaging.cleaning import cleaned
from writerid_bench.imaging.ink import rotated
from writerid_bench.imaging.segmentation import (
    INK_LEVEL,
    PIECE_HEIGHT,
    WIDEST_WORD,
    handwriting_only,
    pieces_of,
)

FOOT = 420
"""The height of the blank paper below the writing, on which the tests draw."""


def with_foot(page):
    return np.pad(page, ((0, FOOT), (0, 0)), constant_values=255)


def ink(image):
    return np.count_nonzero(image <= INK_LEVEL)


def covered(image):
    counts = np.zeros(image.shape, int)
    for piece in pieces_of(image):
        counts[piece] += 1
    return counts


def add_print(foot):
    for row, text in enumerate(
        ["please write these sentences in the space", "that is set aside here"] * 2
    ):
        cv2.putText(
            foot, text, (60, 90 + 70 * row), cv2.FONT_HERSHEY_DUPLEX, 1.3, 40, 2, cv2.LINE_AA
        )


def add_seal(foot):
    grain = np.random.default_rng(0).integers(0, 256, (60, 60), np.uint8)
    foot[100:340, 300:540] = cv2.resize(grain, (240, 240))


def add_round_stamp(foot):
    cv2.ellipse(foot, (500, 220), (220, 150), 20, 0, 360, 60, 5)
    inner = cv2.resize(write_line(5)[:, :600], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for top in (160, 220):
        foot[top : top + len(inner), 350:650] = inner


def add_show_through(foot):
    line = write_line(3)[:, ::-1]
    foot[100 : 100 + len(line)] = 255 - (255 - line) * 0.38


def add_fold_and_specks(foot):
    cv2.polylines(foot, [np.array([(20, 200), (700, 230), (1300, 210)])], False, 50, 4)
    for place in [(100, 350), (600, 330), (1100, 380)]:
        cv2.circle(foot, place, 5, 30, -1)


@pytest.mark.parametrize(
    "add", [add_print, add_seal, add_round_stamp, add_show_through, add_fold_and_specks]
)
def test_what_is_not_handwriting_is_whitened(add):
    page = with_foot(write_page())
    add(page[-FOOT:])
    before = page.copy()
    found = handwriting_only(page)
    assert ink(found[-FOOT:]) < 0.05 * ink(page[-FOOT:])
    assert ink(found[:-FOOT]) > 0.99 * ink(page[:-FOOT])
    assert (page == before).all()


@pytest.mark.parametrize("writer", range(8))
def test_a_page_of_handwriting_is_kept(writer):
    page = write_page(writer)
    assert ink(handwriting_only(page)) > 0.98 * ink(page)


def test_a_repeated_line_is_not_taken_for_print():
    page = np.vstack([write_page(), *[write_line(1)] * 4])
    assert ink(handwriting_only(page)) > 0.98 * ink(page)


def test_a_page_with_nothing_but_print_is_left_as_it_is():
    page = np.full((2, FOOT, 1400), 255, np.uint8)
    for half in page:
        add_print(half)
    page = np.vstack(page)
    assert handwriting_only(page) is page


def test_a_word_is_untouched_and_is_one_tight_piece():
    word = cleaned(write_word("together", seed=0, writer=0, page=0, sample=0))
    rows, columns = np.nonzero(word <= INK_LEVEL)
    assert pieces_of(word) == [
        np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    ]
    for image in (word, write_line()):
        assert handwriting_only(image) is image


def test_a_line_is_cut_between_its_words_from_left_to_right():
    line = write_line()
    spans = [columns for _, columns in pieces_of(line)]
    assert len(spans) > 2
    for before, after in pairwise(spans):
        assert after.start - before.stop > 20


@pytest.mark.parametrize(("spacing", "angle"), [(110, 0), (65, 0), (110, 4), (75, -3)])
def test_pieces_hold_the_writing_once_and_little_paper(spacing, angle):
    page = with_foot(rotated(write_page(spacing=spacing), angle, 255))
    counts = covered(page)
    assert counts.max() == 1
    assert counts[page <= INK_LEVEL].mean() > 0.99
    assert counts.mean() < 0.5
    heights, widths = np.array([page[piece].shape for piece in pieces_of(page)]).T
    assert heights.max() <= PIECE_HEIGHT
    assert widths.max() <= WIDEST_WORD
    assert np.median(heights) < 1.3 * spacing


def test_pieces_come_line_by_line():
    pieces = pieces_of(write_page(spacing=150))
    places = [((rows.start + rows.stop) // 300, columns.start) for rows, columns in pieces]
    assert places == sorted(places)
    assert len({line for line, _ in places}) == 7


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2000, 3), (900, 900)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_or_tiny_image_has_a_piece(shape, level):
    image = handwriting_only(np.full(shape, level, np.uint8))
    assert image.shape == shape
    assert min(image[piece].size for piece in pieces_of(image)) > 0
