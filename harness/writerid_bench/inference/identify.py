"""An exported model, which identifies writers, compares two images and embeds images."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from writerid_bench.arrays import Arrays, Image, Matrix, l2_normalise
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.data.outlines import within_outlines
from writerid_bench.errors import InputError
from writerid_bench.imaging.ink import binarised, is_blank
from writerid_bench.inference.binarising import binarised_for
from writerid_bench.inference.inputs import NewImage, NewImages, Page, named_pages
from writerid_bench.inference.known_samples import KnownSamples
from writerid_bench.inference.model_card import ModelCard
from writerid_bench.inference.rejection import DEFAULT_RATE, RATES
from writerid_bench.inference.screening import amount_of_writing, screened_amount
from writerid_bench.inference.telling_parts import acceptance_by
from writerid_bench.inference.verification import Comparison, Pairs
from writerid_bench.methods.base import Batch, Method
from writerid_bench.methods.probe.method import with_probe_arguments
from writerid_bench.progress import Progress
from writerid_bench.trials.ranking import require_finite
from writerid_bench.trials.stages import describe

PIXELS_AT_ONCE = 20_000_000
"""A batch is answered once it holds this many pixels, which is three pages or 100 lines."""
IMAGES_AT_ONCE = 256
UNMEASURED_AMOUNT = (
    "This image holds much more or less writing than those that calibrated the model, so the rate "
    "of accepted strangers may not hold for it."
)


@dataclass(frozen=True)
class Candidate:
    """A known writer who may have written an image."""

    writer: str
    score: float
    """The probability that this writer wrote the image, if a stranger is as likely beforehand as
    a known writer. A model that cannot turn strangers down assumes a known writer."""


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
    """A model's answer for one image: its writer, the likeliest ones and the nearest samples."""

    image: str
    writer: str | None = None
    """The first candidate's id, or None for none of the known writers and for a `problem`."""
    stranger: float | None = None
    """The probability that no known writer wrote the image, if the model can tell."""
    candidates: list[Candidate] = field(default_factory=list)
    nearest: list[Neighbour] = field(default_factory=list)
    problem: str | None = None
    """The reason why the image has no candidates, if it could not be used."""
    caveat: str | None = None
    """The reason why `writer` does not keep to the rate of accepted strangers, or may not."""


@dataclass(frozen=True, eq=False)
class Embedding:
    """A model's vector for one image."""

    image: str
    embedding: Matrix | None = None
    """A float32 vector of unit length. The dot product of two says how alike the hands are."""
    problem: str | None = None
    """The reason why the image has no embedding, if it could not be used."""


@dataclass(frozen=True)
class _Reading:
    """A decoded page with its amount of writing, or the reason why it cannot be used."""

    name: str
    scan: Scan | None = None
    amount: float = 1
    problem: str | None = None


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
    pairs: Pairs | None = None
    """The pairs that calibrate `verify`, if the export had any."""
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
        self,
        images: NewImages,
        *,
        top: int = 5,
        nearest: int = 3,
        stranger_rate: float | None = None,
    ) -> list[Identification]:
        """Return an answer for each image, or for each page of a multi-page file, in order.

        An answer lists the `top` likeliest writers and the `nearest` most similar known samples.
        It names a `writer` for at most the share `stranger_rate` of strangers' images, or 5%.
        """
        return list(self.answers(images, top=top, nearest=nearest, stranger_rate=stranger_rate))

    def answers(
        self,
        images: NewImages | Iterable[Page],
        *,
        top: int = 5,
        nearest: int = 3,
        stranger_rate: float | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Identification]:
        """Return an iterator that gives the answers of `identify` as they are computed."""
        if top < 1 or nearest < 0:
            raise InputError("top should be 1 or more, and nearest 0 or more.")
        if stranger_rate is not None and not RATES[0] <= stranger_rate <= RATES[-1]:
            raise InputError(
                f"The share of strangers to accept should be from {RATES[0]} to {RATES[-1]}, not "
                f"{stranger_rate}. For 1%, give 0.01."
            )
        if stranger_rate and not self.card.rejection:
            raise InputError(f"{self.caveat()} Until then, leave out the stranger rate.")
        batches = self._batches(list(named_pages(images)), progress or Progress())
        return (a for batch in batches for a in self._answers(batch, top, nearest, stranger_rate))

    def caveat(self, stranger_rate: float | None = None) -> str | None:
        """Say why the model may accept more than this share of strangers, or return None."""
        if rejection := self.card.rejection:
            if (rate := stranger_rate or DEFAULT_RATE) >= rejection.lowest_measured_rate:
                return None
            return (
                f"This model met too few strangers to measure a rate of {100 * rate:g}% accepted, "
                "so its threshold is an estimate."
            )
        remedy = "again" if self.card.model_format == 1 else "with three or more writers"
        return (
            "This model cannot turn a stranger down, so it names a known writer for every image. "
            f"Export it {remedy} to change that."
        )

    def verify(self, one: NewImage, other: NewImage) -> Comparison:
        """Return the evidence that one person wrote both images, who need not be a known writer.

        Raise `InputError` unless each is a single page of handwriting.
        """
        if not self.pairs:
            remedy = "" if self.card.model_format == 1 else " with more writers who have two pages"
            raise InputError(f"This model is not calibrated to verify. Export it again{remedy}.")
        if len(pages := list(named_pages([one, other]))) != 2:
            raise InputError(
                f"Give two images to compare, not {len(pages):,}. A page of a file is named like "
                "letter.pdf#2."
            )
        readings = list(map(self._read, pages))
        a, b = (each.embedding for each in self._embeddings(readings))
        if a is None or b is None:
            problems = (f"{each.name}: {each.problem}" for each in readings if each.problem)
            raise InputError(f"Cannot compare {'; '.join(problems)}.")
        names, amounts = [each.name for each in readings], [each.amount for each in readings]
        return self.pairs.weigh(names, float(np.clip(a @ b, -1, 1)), amounts)

    def embed(self, images: NewImages, *, progress: Progress | None = None) -> list[Embedding]:
        """Return a vector for each image, or for each page of a multi-page file, in order."""
        batches = self._batches(list(named_pages(images)), progress or Progress())
        return [each for batch in batches for each in self._embeddings(batch)]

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

    def _batches(self, pages: list[Page], progress: Progress) -> Iterator[list[_Reading]]:
        """Read the pages a batch at a time, and show progress if there are several batches."""
        batch: list[_Reading] = []
        pixels = 0
        for done, page in enumerate(pages, 1):
            batch.append(reading := self._read(page))
            pixels += reading.scan.image.size if reading.scan else 0
            if pixels <= PIXELS_AT_ONCE and len(batch) < IMAGES_AT_ONCE and done < len(pages):
                continue
            if done == len(batch) < len(pages):
                progress.begin("images", len(pages))
            yield batch
            for each in batch if len(batch) < len(pages) else ():
                progress.advance(each.name if each is reading else "")
            batch, pixels = [], 0

    def _read(self, page: Page) -> _Reading:
        # A model of the first format answers for any image that is not blank, as it did.
        screened = self.card.model_format > 1
        try:
            scan = self._decode(page)
            amount = screened_amount(scan) if screened else 1
        except UnusableImage as error:
            return _Reading(page.name, problem=str(error))
        if self.card.binarise:
            # The amount is measured again, on what the calibration would have seen.
            threshold = partial(binarised_for, self.method) if screened else binarised
            scan = Scan(threshold(scan.image), scan.dpi)
            amount = amount_of_writing(scan) if screened else 1
        return _Reading(page.name, scan, amount)

    def _decode(self, page: Page) -> Scan:
        """Decode a page, and apply its outlines. Raise `UnusableImage` if it is of no use."""
        image = (scan := page.read()).image
        if image.ndim != 2 or image.dtype != np.uint8 or not image.size:
            raise UnusableImage("not a path, a file's bytes or a (height, width) array of uint8")
        if self.card.outlines and page.file:
            image = within_outlines(image, page.file, page.number)
        if is_blank(image):
            raise UnusableImage("blank image")
        return Scan(image, scan.dpi)

    def _answers(
        self, batch: list[_Reading], top: int, nearest: int, rate: float | None
    ) -> list[Identification]:
        answers = [Identification(each.name, problem=each.problem) for each in batch]
        if not (scans := {place: each.scan for place, each in enumerate(batch) if each.scan}):
            return answers
        scores, embeddings = self.score_and_embed(list(scans.values()))
        similarity, neighbours, cosines = self.known.compare(embeddings, nearest)
        chances = np.exp(self.card.calibration.log_probabilities(scores, similarity))
        order = np.argsort(-scores.astype(np.float64), axis=1, kind="stable")[:, :top]
        known, (accepted, measured) = np.ones(len(scores)), np.ones((2, len(scores)), bool)
        if rejection := self.card.rejection:
            acceptance = acceptance_by(rejection.parts, scores, embeddings, self.known.centres)
            amounts = np.array([batch[place].amount for place in scans])
            known[:] = rejection.chance_known(acceptance, amounts)
            accepted[:] = rejection.accepts(acceptance, amounts, rate or DEFAULT_RATE)
            measured[:] = rejection.standardisation.covers(amounts)
        chances *= known[:, None]
        for row, place in enumerate(scans):
            answers[place] = Identification(
                batch[place].name,
                self.writers[order[row, 0]] if accepted[row] else None,
                float(1 - known[row]) if rejection else None,
                [Candidate(self.writers[each], float(chances[row, each])) for each in order[row]],
                list(map(self._neighbour, neighbours[row].tolist(), cosines[row].tolist())),
                caveat=self.caveat(rate) if measured[row] else UNMEASURED_AMOUNT,
            )
        return answers

    def _embeddings(self, batch: list[_Reading]) -> list[Embedding]:
        scans = [each.scan for each in batch if each.scan]
        rows = iter(
            l2_normalise(self.score_and_embed(scans)[1].astype(np.float32)) if scans else ()
        )
        return [Embedding(e.name, next(rows) if e.scan else None, e.problem) for e in batch]

    def _neighbour(self, row: int, cosine: float) -> Neighbour:
        writer = self.writers[self.known.writers[row]]
        # Half precision holds no more digits.
        return Neighbour(self.sample_names[row], writer, round(cosine, 3))


class _RawBatch(Batch):
    """A batch that gives its images as they are, even to a method that asks for them normalised."""

    def __iter__(self) -> Iterator[Image]:
        return iter(self.store)
