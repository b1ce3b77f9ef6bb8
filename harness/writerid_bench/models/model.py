"""A trained model, and what it answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os import PathLike

import numpy as np

from writerid_bench.arrays import Arrays, Image
from writerid_bench.data.paper import binarised
from writerid_bench.data.unusable import UnusableImage
from writerid_bench.errors import InputError
from writerid_bench.models.card import Card
from writerid_bench.models.inputs import NewImage, handwriting, named_pages
from writerid_bench.models.known import KnownSamples
from writerid_bench.models.scorer import Scorer

PIXELS_AT_ONCE = 50_000_000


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
    card: Card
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
        likeness, neighbours, cosines = self.known.compare(embeddings, nearest)
        chances = np.exp(self.card.calibration.log_probabilities(scores, likeness))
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
