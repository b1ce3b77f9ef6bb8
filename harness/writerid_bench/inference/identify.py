"""Identifying the writers of new images with an exported model."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from writerid_bench.arrays import Arrays, Image, Matrix
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.image_files import ScanReader, read_scan, scans_in
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.data.outlines import within_outlines
from writerid_bench.data.paths import files_in, images_among, page_name, split_page_name
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.imaging.ink import binarised, is_blank
from writerid_bench.imaging.normalisation import has_handwriting, normalise
from writerid_bench.inference.known_samples import KnownSamples
from writerid_bench.inference.model_card import ModelCard
from writerid_bench.methods.base import Batch, Method
from writerid_bench.methods.capture_blind import normalises
from writerid_bench.methods.probe.method import with_probe_arguments
from writerid_bench.trials.ranking import require_finite
from writerid_bench.trials.stages import describe

NewImage = str | os.PathLike[str] | bytes | Image
"""An image to identify: its file's path or content, or its array of grey levels."""

PIXELS_AT_ONCE = 50_000_000


@dataclass(frozen=True)
class Candidate:
    """A known writer who may have written an image."""

    writer: str
    score: float
    """The probability that this writer wrote the image, if one of the known writers did."""


@dataclass(frozen=True)
class Neighbour:
    """A training sample whose embedding is close to an image's."""

    sample: str
    """The sample's path within the dataset that the model was trained on."""
    writer: str
    similarity: float
    """The cosine between the sample's embedding and the image's."""


@dataclass(frozen=True)
class Identification:
    """A model's answer for one image: its likeliest writers and its nearest known samples."""

    image: str
    candidates: list[Candidate] = field(default_factory=list)
    nearest: list[Neighbour] = field(default_factory=list)
    problem: str | None = None
    """The reason why the image has no candidates, if it could not be used."""


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A method that was trained on a whole dataset, and identifies the writers of new images."""

    card: ModelCard
    method: Method
    fitted: Arrays
    """The arrays that the method's `fit` returned."""
    files: Mapping[str, Path]
    """The method's pretrained files, by name."""
    known: KnownSamples
    sample_names: list[str]
    """The known samples' paths within the dataset."""
    reference_outputs: Arrays = field(default_factory=dict)
    """A few generated `images`, with the `scores` and `embeddings` that they got at export."""
    bfloat16: bool | None = None
    """Whether the method's probes run in bfloat16, or None if its parameters decide."""

    def __repr__(self) -> str:
        return f"<Model of {self.card.training.entry}: {len(self.writers):,} writers>"

    @property
    def writers(self) -> list[str]:
        """The ids of the writers that the model chooses among."""
        return self.card.writers

    def identify(
        self, images: NewImage | Iterable[NewImage], *, top: int = 5, nearest: int = 3
    ) -> list[Identification]:
        """Return an answer for each image, or for each page of a multi-page file, in order.

        An answer lists the `top` likeliest writers and the `nearest` most similar known samples.
        The model chooses among the known writers only.
        """
        if top < 1 or nearest < 0:
            raise InputError("top should be 1 or more, and nearest 0 or more.")
        if isinstance(images, str | bytes | os.PathLike | np.ndarray):
            images = [images]
        answers: dict[int, Identification] = {}
        batch: dict[int, tuple[str, Scan]] = {}
        pixels, pages = 0, list(_named_pages(images))
        for number, page in enumerate(pages):
            try:
                batch[number] = page.name, (scan := self._decode(page))
                pixels += scan.image.size
            except UnusableImage as error:
                answers[number] = Identification(page.name, problem=str(error))
            if batch and (pixels > PIXELS_AT_ONCE or number == len(pages) - 1):
                found = self._identify_batch(list(batch.values()), top, nearest)
                answers.update(zip(batch, found, strict=True))
                batch, pixels = {}, 0
        return [answers[number] for number in range(len(pages))]

    def score_and_embed(self, scans: Sequence[Scan]) -> tuple[Matrix, Matrix]:
        """Return the method's raw scores and its embeddings, each with a row for each scan."""
        store = ImagesInMemory.of([scan.image for scan in scans], [scan.dpi for scan in scans])
        stages = [stage for stage in self.method.image_stages() if not stage.copies]
        if self.bfloat16 is not None:
            stages = [with_probe_arguments(stage, bfloat16=self.bfloat16) for stage in stages]
        if first_format := self.card.model_format == 1:
            # Nothing was normalised then, and a user's method may hold ours where no stored
            # parameter reaches them.
            raw = (replace(stage, normalise=False) for stage in stages)
            stages = [with_probe_arguments(stage, in_pieces=False) for stage in raw]
        batch = (_RawBatch if first_format else Batch)(store, describe(stages, store, self.files))
        scores = require_finite(self.method.score(self.fitted, batch))
        return scores, require_finite(self.method.embed(self.fitted, batch))

    def _decode(self, page: "_Page") -> Scan:
        """Read a page as the dataset's were read. Raise `UnusableImage` if it is of no use."""
        image = (scan := page.read()).image
        if image.ndim != 2 or image.dtype != np.uint8 or not image.size:
            raise UnusableImage("not a path, a file's bytes or a (height, width) array of uint8")
        if self.card.outlines and page.file:
            image = within_outlines(image, page.file, page.number)
        if is_blank(image):
            raise UnusableImage("blank image")
        image = binarised(image) if self.card.binarise else image
        # A sheet with only rules, a border or specks on it is not blank until they are removed.
        normalised = self.card.model_format > 1 and normalises(self.method)
        if normalised and not has_handwriting(normalise(image, np.array(scan.dpi))):
            raise UnusableImage("no handwriting found")
        return Scan(image, scan.dpi)

    def _identify_batch(
        self, images: list[tuple[str, Scan]], top: int, nearest: int
    ) -> Iterator[Identification]:
        scores, embeddings = self.score_and_embed([scan for _, scan in images])
        similarity, neighbours, cosines = self.known.compare(embeddings, nearest)
        probabilities = np.exp(self.card.calibration.log_probabilities(scores, similarity))
        order = np.argsort(-scores.astype(np.float64), axis=1, kind="stable")[:, :top]
        for row, (name, _) in enumerate(images):
            yield Identification(
                name,
                [
                    Candidate(self.writers[each], float(probabilities[row, each]))
                    for each in order[row]
                ],
                list(map(self._neighbour, neighbours[row].tolist(), cosines[row].tolist())),
            )

    def _neighbour(self, row: int, cosine: float) -> Neighbour:
        writer = self.writers[self.known.writers[row]]
        # Half precision holds no more digits.
        return Neighbour(self.sample_names[row], writer, round(cosine, 3))


class _RawBatch(Batch):
    """A batch that gives its images as they are, even to a method that asks for them normalised."""

    def __iter__(self) -> Iterator[Image]:
        return iter(self.store)


class _Page(NamedTuple):
    """A page that is not yet decoded, with its file and its number there if it has them."""

    name: str
    read: ScanReader
    file: Path | None = None
    number: int | None = None


def _named_pages(images: Iterable[NewImage]) -> Iterator[_Page]:
    """Yield every page of the images, not yet decoded, with its name.

    A folder stands for the files below it. An image without a path is named by its position.
    """
    for position, image in enumerate(images):
        if isinstance(image, bytes):
            yield from _pages(f"image {position}", image)
        elif not isinstance(image, str | os.PathLike):
            yield _Page(f"image {position}", partial(Scan, np.asarray(image)))
        else:
            yield from _pages_at(os.fspath(image))


def _pages_at(name: str) -> Iterator[_Page]:
    path, (file, number) = expanded_path(name), split_page_name(name)
    if number is not None and not path.exists():
        path = expanded_path(file)
        yield _Page(name, partial(read_scan, path, number), path, number)
    elif not path.is_dir():
        yield from _pages(name, path)
    elif files := images_among(files_in(path)):
        for file in files:
            yield from _pages(str(path / file), path / file)
    else:
        raise InputError(f"There are no images in {path}. Give image files or their folder.")


def _pages(name: str, source: Path | bytes) -> list[_Page]:
    try:
        pages = scans_in(source)
    except UnusableImage as error:
        return [_Page(name, partial(_refuse, str(error)))]
    file = source if isinstance(source, Path) else None
    if len(pages) == 1:
        return [_Page(name, pages[0], file)]
    return [_Page(page_name(name, n), page, file, n) for n, page in enumerate(pages, 1)]


def _refuse(reason: str) -> Scan:
    raise UnusableImage(reason)
