"""The embeddings of a model's training samples, and the search for the nearest of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from writerid_bench.arrays import (
    Arrays,
    Indices,
    Matrix,
    batch_slices,
    evenly_spaced_rows,
    l2_normalise,
)
from writerid_bench.trials.acceptance import writer_centres
from writerid_bench.trials.runner import TrialRunner

QUERIES_AT_ONCE = 256
MAX_EMBEDDING_VALUES = 50_000_000
"""The most embedding values that a model keeps of its known samples, which is 100 MB."""


@dataclass(frozen=True)
class KnownSamples:
    """The embeddings of the samples that a model was trained on, with their writers."""

    embeddings: Matrix
    """One row for each sample, of unit length and in half precision."""
    writers: Indices
    """Each sample's writer number. The numbers are sorted, and every writer occurs."""

    @classmethod
    def of(cls, embeddings: Matrix, writers: Indices) -> "KnownSamples":
        """Return known samples from a method's raw embeddings, which are sorted by writer."""
        return cls(l2_normalise(embeddings).astype(np.float16), writers)

    def compare(self, embeddings: Matrix, nearest: int = 0) -> tuple[Matrix, Indices, Matrix]:
        """Compare query embeddings with the known samples by cosine similarity.

        Return three arrays with a row for each query: the highest cosine among each writer's
        samples, the indices of the `nearest` most similar samples, and those samples' cosines.
        """
        starts = np.unique(self.writers, return_index=True)[1]
        similarity, rows, nearest_cosines = [], [], []
        for batch in batch_slices(len(embeddings), QUERIES_AT_ONCE):
            queries = l2_normalise(embeddings[batch].astype(np.float32))
            cosines = queries @ self._normalised.T
            similarity.append(np.maximum.reduceat(cosines, starts, axis=1))
            rows.append(_top_k(cosines, nearest))
            nearest_cosines.append(np.take_along_axis(cosines, rows[-1], axis=1).clip(-1, 1))
        return np.vstack(similarity), np.vstack(rows), np.vstack(nearest_cosines)

    @cached_property
    def centres(self) -> Matrix:
        """Each writer's mean direction, as (writers, dimensions)."""
        return writer_centres(self._normalised, self.writers)

    @cached_property
    def _normalised(self) -> Matrix:
        # Half precision has changed the embeddings' lengths, by enough to reorder close neighbours.
        return l2_normalise(self.embeddings.astype(np.float32))


def known_samples_of(
    trial: TrialRunner, model: Arrays, rows: Indices
) -> tuple[KnownSamples, Indices]:
    """Embed a fit's rows, or an even subsample if they are too many. Also return the rows kept."""
    method, parts, corpus = trial.method, trial.parts, trial.parts.corpus
    capacity = MAX_EMBEDDING_VALUES // method.embed(model, parts.batch(rows[:1])).shape[1]
    each = capacity if len(rows) <= capacity else max(1, capacity // len(corpus.writer_names))
    kept = spread_by_writer(rows, corpus.writers, each)
    writers = np.unique(corpus.writers[kept], return_inverse=True)[1]
    return KnownSamples.of(method.embed(model, parts.batch(kept)), writers), kept


def _top_k(values: Matrix, k: int) -> Indices:
    """Return the columns of each row's k highest values, in order, without sorting the rest."""
    if not (k := min(k, values.shape[1])):
        return np.empty((len(values), 0), np.int64)
    best = np.argpartition(-values, k - 1, axis=1)[:, :k]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), axis=1), 1)


def spread_by_writer(rows: Indices, writers: Indices, most: int) -> Indices:
    """Return the rows sorted by writer, keeping at most `most` evenly spaced rows of each."""
    ordered = rows[np.argsort(writers[rows], kind="stable")]
    starts = np.unique(writers[ordered], return_index=True)[1]
    return np.concatenate(
        [own[evenly_spaced_rows(len(own), most)] for own in np.split(ordered, starts[1:])]
    )
