"""The fits that calibrate an export, which are asked about unseen pages and unseen writers.

Writers are dealt into groups. Each fit leaves out one group as strangers, and a page of some other
writers. Most writers keep all their pages, so a stranger meets nearly the final model.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Indices, Mask, Matrix, evenly_spaced_rows
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.data.samples import Sample
from writerid_bench.inference.binarising import binarised_for
from writerid_bench.inference.known_samples import known_samples_of
from writerid_bench.inference.rejection import Choice
from writerid_bench.inference.screening import amount_of_writing
from writerid_bench.inference.telling_parts import acceptance_by, choices_of
from writerid_bench.inference.variants import variants_of
from writerid_bench.methods.base import Batch, Method
from writerid_bench.methods.capture_blind import normalises
from writerid_bench.protocols.fold import Fold
from writerid_bench.protocols.groups import by_writer, group, shuffled
from writerid_bench.protocols.validation import hold_out_validation
from writerid_bench.trials.acceptance import acceptance_scores
from writerid_bench.trials.ranking import require_finite
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.stages import describe, trial_on

GROUPS = 5
FEWEST_WRITERS = 3
"""A fit needs two known writers beside a stranger."""
MAX_FITTED_SAMPLES = 100_000
"""Further fits are made only while they take no more samples than this in all."""
MAX_TRAINED_NETWORKS, ENOUGH_STRANGERS = 3, 8
"""A network is trained up to this many times, until it has met so many strangers."""
MAX_QUERIES = 1_500
"""The most samples that are asked about on the held-out pages, and again on the other pages."""
VARIED_PAGES = 3


@dataclass(frozen=True)
class Queries:
    """Images that the calibration fits are asked about. Each field has a row for each."""

    rows: Indices
    """The sample that the image is, or was made from."""
    writers: Indices
    pages: Indices
    kinds: NDArray[np.str_]
    """A `variants.Kind`."""
    covered: Mask
    """Whether the method claims to take this capture. It must turn strangers down in any."""
    amounts: Matrix
    """The amount of writing."""

    def take(self, chosen: Mask | Indices) -> Self:
        """Return the chosen rows of every field."""
        return type(self)(**{name: values[chosen] for name, values in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all the parts, in order."""
        return cls(*(np.concatenate([vars(p)[f.name] for p in parts]) for f in fields(cls)))


@dataclass(frozen=True)
class Outcomes(Queries):
    """Queries with what a fit that had not seen them gave for each."""

    strangers: Mask
    """Whether the fit had seen nothing by the writer."""
    scores: Matrix
    """(queries, all writers). Writers that the fit did not know get the row's lowest value."""
    similarity: Matrix
    """The cosine of each writer's nearest sample, laid out as `scores`."""
    acceptance: Matrix


@dataclass(frozen=True)
class Asked:
    """All that one calibration fit gave for its queries."""

    outcomes: Outcomes
    embeddings: Matrix
    by_parts: dict[Choice, Matrix]
    """The acceptance scores by each choice of the embedding's parts, if it has any."""


@dataclass(frozen=True)
class CrossValidation:
    """The folds of an export's calibration fits, whose test parts are the strangers."""

    folds: list[Fold]
    held: Mask
    """The samples that a fit may leave out while it knows their writer."""
    pages: Indices
    """Each sample's page. Where none is known, a writer's held samples are one, and the rest."""
    other_pages: bool
    """Whether the held samples are known to be from other pages than the rest."""
    binarise: bool = False
    """Whether the samples were binarised, so that the model will binarise what it is asked."""

    @classmethod
    def of(cls, samples: Sequence[Sample], method: Method) -> Self:
        """Plan as many fits as the method and the amount of data allow."""
        held = hold_out_validation(samples, "page", "export")
        writers = shuffled(group(samples, by_writer), "export")
        apart = [_on_other_pages(samples, rows, held) for rows in writers]
        if other_pages := 2 * sum(apart) >= sum(bool(held[rows].any()) for rows in writers):
            for rows, is_apart in zip(writers, apart, strict=True):
                held[rows] &= is_apart
        groups = np.empty(len(samples), np.int64)
        count = min(GROUPS, len(writers))
        # The first group comes last, so that a lone fit keeps a writer who has held samples.
        for number, rows in enumerate(sorted(writers, key=lambda rows: not held[rows].any()), 1):
            groups[rows] = number % count
        fits = _affordable_fits(method, len(samples), len(writers))
        folds = []
        for number in range(fits):
            strangers = (groups == number) & (len(writers) >= FEWEST_WRITERS)
            unseen = held & ((groups + 1) % fits == number) & ~strangers
            train, validation, test = map(
                np.flatnonzero, (~(strangers | unseen), unseen, strangers)
            )
            folds.append(Fold(train, validation, test))
        names = [f"{s.writer}\n{s.page or h}" for s, h in zip(samples, held, strict=True)]
        return cls(folds, held, np.unique(names, return_inverse=True)[1], other_pages)

    def ask(self, trial: TrialRunner) -> Iterator[Asked]:
        """Make each fit in turn, and yield what it gives for its queries."""
        queries, variants = self._queries(trial)
        samples = len(queries.rows) - len(variants)
        for fold in self.folds:
            asked = np.flatnonzero(np.isin(queries.rows, [*fold.validation, *fold.test]))
            one = trial_on(trial.method, trial.parts, fold, trial.seed, trial.files)
            one = replace(one, source=trial.source, on_epoch=trial.on_epoch)
            varied = variants.take(asked[asked >= samples] - samples)
            yield _ask(one, one.fit_once(0)[0], queries.take(asked), varied)

    def _queries(self, trial: TrialRunner) -> tuple[Queries, Batch]:
        """Return some samples followed by variants of them, and the variants' described images."""
        method, corpus = trial.method, trial.parts.corpus
        usable = np.unique(np.concatenate([np.r_[f.validation, f.test] for f in self.folds]))
        parts = usable[self.held[usable]], usable[~self.held[usable]]
        rows = np.concatenate([each[evenly_spaced_rows(len(each), MAX_QUERIES)] for each in parts])
        images = corpus.images.take(rows)
        amounts = list(map(amount_of_writing, map(Scan, images, images.dpi)))

        pages: dict[int, dict[tuple[int, bool], list[int]]] = {}
        for row in np.concatenate(parts).tolist():
            own = pages.setdefault(corpus.writers[row], {})
            own.setdefault((self.pages[row], self.held[row]), []).append(row)
        chosen = [list(map(np.array, own.values()))[:VARIED_PAGES] for own in pages.values()]
        made = list(variants_of(corpus.images, chosen))
        batch = Batch(corpus.images.take(rows[:0]))
        if scans := [each.scan for each in made]:
            shown = [binarised_for(method, s.image) if self.binarise else s.image for s in scans]
            store = ImagesInMemory.of(shown, [s.dpi for s in scans])
            stages = [stage for stage in method.image_stages() if not stage.copies]
            batch = Batch(store, describe(stages, store, trial.files))

        kinds = ["as scanned"] * len(rows) + [each.kind for each in made]
        covered = [True] * len(rows) + [normalises(method) or not each.captured for each in made]
        rows = np.array([*rows, *(each.row for each in made)])
        columns = map(np.array, (kinds, covered, amounts + [each.amount for each in made]))
        return Queries(rows, corpus.writers[rows], self.pages[rows], *columns), batch


def _on_other_pages(samples: Sequence[Sample], rows: list[int], held: Mask) -> bool:
    """Return whether a writer has held samples, and their pages are known and not trained on."""
    out, kept = ({samples[row].page for row in rows if held[row] == side} for side in (True, False))
    return bool(out) and None not in out and not out & kept


def _affordable_fits(method: Method, samples: int, writers: int) -> int:
    if writers < FEWEST_WRITERS:
        return 1
    # A method that refits by default is one that fits in seconds.
    if method.appetite.gpu or not type(method).model_fields["refit"].default:
        return min(MAX_TRAINED_NETWORKS, math.ceil(ENOUGH_STRANGERS * GROUPS / writers))
    return min(GROUPS, writers, max(1, MAX_FITTED_SAMPLES // samples))


def _ask(trial: TrialRunner, model: Arrays, queries: Queries, variants: Batch) -> Asked:
    """Score and embed the queries, of which the last are the `variants`."""
    method, corpus = trial.method, trial.parts.corpus
    samples = trial.parts.batch(queries.rows[queries.kinds == "as scanned"])
    batches = [batch for batch in (samples, variants) if len(batch)]
    scores, embeddings = (
        require_finite(np.vstack([apply(model, batch) for batch in batches]))
        for apply in (method.score, method.embed)
    )
    known, _ = known_samples_of(trial, model, trial.fold.train)
    columns = np.unique(corpus.writers[trial.fold.train])

    def widened(values: Any) -> Matrix:
        wide = values.min(axis=1, keepdims=True).repeat(len(corpus.writer_names), axis=1)
        wide[:, columns] = values
        return np.asarray(wide)

    outcomes = Outcomes(
        **vars(queries),
        strangers=~np.isin(queries.writers, columns),
        scores=widened(scores),
        similarity=widened(known.compare(embeddings)[0]),
        acceptance=acceptance_scores(scores, embeddings, known.centres),
    )
    by_parts = {
        choice: acceptance_by(choice, scores, embeddings, known.centres)
        for choice in choices_of(method.embedding_parts(model), embeddings.shape[1])
    }
    return Asked(outcomes, embeddings, by_parts)
