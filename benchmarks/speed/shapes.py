"""Generated datasets of several shapes and sizes, as PNG files in a folder per writer."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from joblib import Parallel, delayed

from writerid_bench.data.synthetic import VOCABULARY, write_word

PATTERN = r"(?P<writer>\d+)/(?P<page>\d+)-\d+-(?P<text>\w+)?"
LINES_A_PAGE = 24
A4_AT_300_DPI = (3508, 2480)


@dataclass(frozen=True)
class Shape:
    unit: str
    writers: int
    pages: int
    each: int
    """Images of a page."""


SHAPES = {
    "small": Shape("word", 20, 5, 16),
    "words": Shape("word", 50, 5, 40),
    "writers": Shape("word", 1000, 5, 2),
    "large": Shape("word", 1000, 5, 20),
    "lines": Shape("line", 50, 5, 4),
    "pages": Shape("page", 10, 3, 1),
}


def dataset_of(name: str, root: Path) -> dict:
    """The `dataset` of a sweep file. It is written once, and stays under the root."""
    folder, shape = root.resolve() / name, SHAPES[name]
    if not folder.exists():
        draft = folder.with_suffix(".part")
        Parallel(-1)(delayed(write_writer)(draft, shape, each) for each in range(shape.writers))
        draft.rename(folder)
    return {"format": "folder", "name": name, "path": str(folder), "pattern": PATTERN}


def write_writer(folder: Path, shape: Shape, writer: int) -> None:
    (own := folder / str(writer)).mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(writer)
    for page in range(shape.pages):
        texts = rng.choice(VOCABULARY, shape.each if shape.unit == "word" else 48).tolist()
        words = [
            write_word(text, seed=1, writer=writer, page=page, sample=number)
            for number, text in enumerate(texts)
        ]
        for number in range(shape.each):
            image = words[number] if shape.unit == "word" else sheet(words, shape.unit, rng)
            text = texts[number] if shape.unit == "word" else ""
            cv2.imwrite(str(own / f"{page}-{number}-{text}.png"), image)


def sheet(words: list, unit: str, rng: np.random.Generator) -> np.ndarray:
    """A line or a page of the words, in random order."""
    height, width = np.max([word.shape for word in words], axis=0)
    lines, size = (1, (height, 1800)) if unit == "line" else (LINES_A_PAGE, A4_AT_300_DPI)
    paper = rng.normal(np.median(words[0]), 2, size).clip(0, 255).astype(np.uint8)
    for top in np.linspace(0, size[0] - height, lines).astype(int):
        left = 0
        while left + width <= size[1]:
            word = words[rng.integers(len(words))]
            paper[top : top + word.shape[0], left : left + word.shape[1]] = word
            left += word.shape[1] + 20
    return paper
