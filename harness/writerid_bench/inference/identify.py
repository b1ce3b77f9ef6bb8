"""New images on their way to a model."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from writerid_bench.arrays import Arrays, Image
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.image_files import Page, pages_in, read_page
from writerid_bench.data.paths import files_in, images_among, page_name, split_page_name
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.imaging.ink import binarised, is_blank
from writerid_bench.inference.model_card import ModelCard
from writerid_bench.inference.scorer import KnownSamples, Scorer

NewImage = str | os.PathLike[str] | bytes | Image
"""An image file's path or content, or its grey levels."""

PIXELS_AT_ONCE = 50_000_000


def named_pages(images: Iterable[NewImage]) -> Iterator[tuple[str, Page]]:
    """Every page of the images, with its name and still to be decoded.

    A folder stands for the files below it. An image without a path is named by its position.
    """
    for position, image in enumerate(images):
        if isinstance(image, bytes):
            yield from _pages(f"image {position}", image)
        elif not isinstance(image, str | os.PathLike):
            yield f"image {position}", partial(np.asarray, image)
        else:
            yield from _pages_at(os.fspath(image))


def _pages_at(name: str) -> Iterator[tuple[str, Page]]:
    path, (file, number) = expanded_path(name), split_page_name(name)
    if number is not None and not path.exists():
        yield name, partial(read_page, expanded_path(file), number)
    elif not path.is_dir():
        yield from _pages(name, path)
    elif files := images_among(files_in(path)):
        for file in files:
            yield from _pages(str(path / file), path / file)
    else:
        raise InputError(f"There are no images in {path}. Give image files or their folder.")


def _pages(name: str, source: Path | bytes) -> list[tuple[str, Page]]:
    try:
        pages = pages_in(source)
    except UnusableImage as error:
        return [(name, partial(_refuse, str(error)))]
    if len(pages) == 1:
        return [(name, pages[0])]
    return [(page_name(name, number), page) for number, page in enumerate(pages, 1)]


def _refuse(reason: str) -> Image:
    raise UnusableImage(reason)


def handwriting(page: Page) -> Image:
    """Decodes a page. Raises `UnusableImage` if it cannot be read or is blank."""
    image = page()
    if image.ndim != 2 or image.dtype != np.uint8 or not image.size:
        raise UnusableImage("not a path, a file's bytes or a (height, width) array of uint8")
    if is_blank(image):
        raise UnusableImage("blank image")
    return image


@dataclass(frozen=True)
class Candidate:
    writer: str
    score: float
    """The probability that they wrote it, if one of the known writers did."""


@dataclass(frozen=True)
class Neighbour:
    sample: str
    """Its path within the dataset that the model was trained on."""
    writer: str
    similarity: float
    """The cosine between the embeddings."""


@dataclass(frozen=True)
class Identification:
    image: str
    candidates: list[Candidate] = field(default_factory=list)
    nearest: list[Neighbour] = field(default_factory=list)
    problem: str | None = None
    """Why there are no candidates."""


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    card: ModelCard
    scorer: Scorer
    known: KnownSamples
    sample_names: list[str]
    """Of the known samples."""
    witness: Arrays

    def __repr__(self) -> str:
        return f"<Model of {self.card.training.entry}: {len(self.writers):,} writers>"

    @property
    def writers(self) -> list[str]:
        return self.card.writers

    def identify(
        self, images: NewImage | Iterable[NewImage], *, top: int = 5, nearest: int = 3
    ) -> list[Identification]:
        """Answers for each image, or each page of a file of several, in order.

        The model chooses among the known writers only.
        """
        if top < 1 or nearest < 0:
            raise InputError("top should be 1 or more, and nearest 0 or more.")
        if isinstance(images, str | bytes | PathLike | np.ndarray):
            images = [images]
        answers: dict[int, Identification] = {}
        waiting: dict[int, tuple[str, Image]] = {}
        pixels, listed = 0, list(named_pages(images))
        for number, (name, page) in enumerate(listed):
            try:
                waiting[number] = name, (image := handwriting(page))
                pixels += image.size
            except UnusableImage as error:
                answers[number] = Identification(name, problem=str(error))
            if waiting and (pixels > PIXELS_AT_ONCE or number == len(listed) - 1):
                found = self._answers(list(waiting.values()), top, nearest)
                answers.update(zip(waiting, found, strict=True))
                waiting, pixels = {}, 0
        return [answers[number] for number in range(len(listed))]

    def _answers(
        self, images: list[tuple[str, Image]], top: int, nearest: int
    ) -> Iterator[Identification]:
        prepared = [binarised(image) if self.card.binarise else image for _, image in images]
        scores, embeddings = self.scorer.apply(prepared)
        similarity, neighbours, cosines = self.known.compare(embeddings, nearest)
        chances = np.exp(self.card.calibration.log_probabilities(scores, similarity))
        order = np.argsort(-scores.astype(np.float64), axis=1, kind="stable")[:, :top]
        for row, (name, _) in enumerate(images):
            yield Identification(
                name,
                [Candidate(self.writers[each], float(chances[row, each])) for each in order[row]],
                list(map(self._neighbour, neighbours[row].tolist(), cosines[row].tolist())),
            )

    def _neighbour(self, row: int, cosine: float) -> Neighbour:
        writer = self.writers[self.known.writers[row]]
        # Half precision holds no more digits.
        return Neighbour(self.sample_names[row], writer, round(cosine, 3))
