"""Cutting a fold's parts from a dataset, so that a method is handed nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.data.images import ImageStore
from writerid_bench.data.samples import Sample
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Batch, Labelled
from writerid_bench.protocols.fold import Fold


@dataclass(frozen=True)
class Corpus:
    """A dataset as arrays, which workers share without copying."""

    images: ImageStore
    writers: NDArray[np.str_]
    texts: NDArray[np.str_]

    @classmethod
    def of(cls, images: ImageStore, samples: Sequence[Sample]) -> "Corpus":
        writers = np.array([sample.writer for sample in samples])
        return cls(images, writers, np.array([sample.text or "" for sample in samples]))


@dataclass(frozen=True)
class Parts:
    corpus: Corpus
    described: Mapping[Warp, Arrays]
    """A method's image stages over the whole corpus."""

    def batch(self, rows: Indices, warps: Sequence[Warp] = (NO_WARP,)) -> Batch:
        described = {
            name: np.concatenate([self.described[warp][name][rows] for warp in warps])
            for name in self.described[warps[0]]
        }
        return Batch(self.corpus.images.take(rows), described, warps)

    def labelled(
        self, rows: Indices, names: NDArray[np.str_], warps: Sequence[Warp] = (NO_WARP,)
    ) -> Labelled:
        copies = np.tile(rows, len(warps))
        texts = self.corpus.texts[copies].tolist()
        return Labelled(self.batch(rows, warps), self.writer_numbers(copies, names), texts)

    def writer_numbers(self, rows: Indices, names: NDArray[np.str_]) -> Indices:
        """Positions among the sorted `names`, which are those of the score columns."""
        writers = self.corpus.writers[rows]
        if not np.isin(writers, names).all():
            raise ValueError("the fold scores a writer that it does not train on")
        return np.searchsorted(names, writers)


def fitted_rows(fold: Fold, *, refit: bool) -> list[Indices]:
    """The training rows of each fit that a trial makes."""
    return [fold.train, np.union1d(fold.train, fold.validation)] if refit else [fold.train]
