"""Lines and pages of synthetic handwriting, as dark ink on white paper."""

from functools import cache

import numpy as np

from writerid_bench.data.synthetic import VOCABULARY, write_word
from writerid_bench.imaging.cleaning import cleaned

WIDTH, LINE_HEIGHT = 1400, 150


@cache
def write_line(writer=0, page=0, number=0):
    rng = np.random.default_rng([writer, page, number])
    line, left = np.full((LINE_HEIGHT, WIDTH), 255, np.uint8), 40
    for sample, text in enumerate(rng.permutation(VOCABULARY), start=100 * number):
        word = cleaned(write_word(text, seed=0, writer=writer, page=page, sample=sample))
        height, width = (word := word[:LINE_HEIGHT]).shape
        if left + width > WIDTH - 40:
            break
        top = (LINE_HEIGHT - height) // 2
        line[top : top + height, left : left + width] = word
        left += width + 30
    return line


def write_page(writer=0, page=0, lines=7, spacing=110):
    sheet = np.full(((lines - 1) * spacing + LINE_HEIGHT, WIDTH), 255, np.uint8)
    for number in range(lines):
        band = sheet[number * spacing :][:LINE_HEIGHT]
        np.minimum(band, write_line(writer, page, number), out=band)
    return sheet
