"""The training samples that a model keeps as embeddings, to compare new images with."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from writerid_bench.arrays import Indices, Matrix, slices_of, spread_rows, unit_rows

MOST_VALUES = 50_000_000
"""100 MB of embeddings."""
QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class KnownSamples:
    embeddings: Matrix
    """Of unit length, in half precision."""
    writers: Indices
    """In rising order, with every writer's number."""

    @classmethod
    def of(cls, embeddings: Matrix, writers: Indices) -> "KnownSamples":
        return cls(unit_rows(embeddings).astype(np.float16), writers)

    def compare(self, embeddings: Matrix, nearest: int = 0) -> tuple[Matrix, Indices, Matrix]:
        """For each row: every writer's highest cosine; the nearest samples, and their cosines."""
        starts = np.unique(self.writers, return_index=True)[1]
        likeness, rows, closeness = [], [], []
        for some in slices_of(len(embeddings), QUERIES_AT_ONCE):
            queries = unit_rows(embeddings[some].astype(np.float32))
            cosines = queries @ self._directions.T
            likeness.append(np.maximum.reduceat(cosines, starts, axis=1))
            rows.append(_highest(cosines, nearest))
            closeness.append(np.take_along_axis(cosines, rows[-1], axis=1).clip(-1, 1))
        return np.vstack(likeness), np.vstack(rows), np.vstack(closeness)

    @cached_property
    def _directions(self) -> Matrix:
        # Rounding has changed their lengths, by enough to reorder close neighbours.
        return unit_rows(self.embeddings.astype(np.float32))


def _highest(values: Matrix, count: int) -> Indices:
    """The columns of each row's highest, in order, without sorting the rest."""
    if not (count := min(count, values.shape[1])):
        return np.empty((len(values), 0), np.int64)
    best = np.argpartition(-values, count - 1, axis=1)[:, :count]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), axis=1), 1)


def spread_by_writer(rows: Indices, writers: Indices, most: int) -> Indices:
    """The rows in order of their writers, with at most `most` of each, evenly spaced."""
    ordered = rows[np.argsort(writers[rows], kind="stable")]
    starts = np.unique(writers[ordered], return_index=True)[1]
    return np.concatenate(
        [own[spread_rows(len(own), most)] for own in np.split(ordered, starts[1:])]
    )
