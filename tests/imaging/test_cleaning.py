"""Cleaning gives nearly the same ink whatever the paper and its surroundings were."""

import cv2
import numpy as np
import pytest

from tests.pages import write_line, write_page
from writerid_bench.imaging.captures import Capture
from writerid_bench.imaging.cleaning import cleaned, is_negative


def ink(image):
    return (255.0 - cleaned(image)).sum()


def lit(image, light):
    return (image * light).astype(np.uint8)


def squared(image):
    rows, columns = np.indices(image.shape)
    return lit(image, np.where((rows % 60 < 2) | (columns % 60 < 2), 0.6, 1))


def on_a_wooden_desk(image):
    height, width = np.add(image.shape, 400)
    grain = np.random.default_rng(0).integers(85, 130, (height // 5, width // 60), np.uint8)
    desk = cv2.resize(grain, (width, height))
    desk[200:-200, 200:-200] = image
    return desk


def in_deep_shadow(image):
    return lit(image, np.linspace(0.2, 1, image.shape[1]))


def dark_beside_a_white_label(image):
    return np.pad(lit(image, 0.55), [(0, 0), (0, 80)], constant_values=255)


CHANGES = {
    "narrow border": Capture(border=10).apply,
    "wide border": Capture(border=150).apply,
    "negative with a border": Capture(border=150, negative=True).apply,
    "turned in a border": Capture(border=60, rotation=3).apply,
    "squared": squared,
    "squared and turned": lambda image: Capture(rotation=2).apply(squared(image)),
    "desk": on_a_wooden_desk,
    "shadow": in_deep_shadow,
    "dark paper": dark_beside_a_white_label,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("write", [write_line, write_page])
def test_only_the_ink_is_left(write, change):
    assert ink(CHANGES[change](write())) == pytest.approx(ink(write()), rel=0.1)


def test_sloping_rules_are_erased_from_a_few_words():
    words = write_line()[:, :400]
    ruled = Capture(rotation=2).apply(lit(words, np.where(np.c_[:150] % 45 < 2, 0.5, 1)))
    assert ink(ruled) == pytest.approx(ink(words), rel=0.1)


def test_a_bold_letter_is_not_a_negative_sheet():
    letter = cv2.circle(np.full((80, 80), 250, np.uint8), (40, 40), 20, 20, 16)
    assert not is_negative(letter)


def test_strokes_that_run_in_from_the_edge_are_not_rules():
    word = np.full((80, 160), 255, np.uint8)
    word[20:25, :100] = word[:60, 40:45] = 55
    np.testing.assert_array_equal(cleaned(word), word)
