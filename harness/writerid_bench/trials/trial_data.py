"""Cutting a fold's parts from a dataset, so that a method is handed nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Indices, Matrix
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.samples import Sample
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Batch, Labelled
from writerid_bench.protocols.fold import Fold
from writerid_bench.protocols.groups import by_unique_page


@dataclass(frozen=True)
class Corpus:
    """A dataset as arrays, which workers share without copying."""

    images: ImageStore
    writers: Indices
    """Each sample's index into `writer_names`."""
    pages: Indices
    """Each sample's page number. A sample whose page is unknown has a number to itself."""
    texts: Indices
    """Each sample's index into `vocabulary`."""
    writer_names: NDArray[np.object_]
    vocabulary: NDArray[np.object_]

    @classmethod
    def of(cls, images: ImageStore, samples: Sequence[Sample]) -> "Corpus":
        """Number the samples' writers, pages and texts, each in sorted order."""
        names, writers = _numbered([sample.writer for sample in samples])
        vocabulary, texts = _numbered([sample.text or "" for sample in samples])
        _, pages = _numbered(list(map(by_unique_page, samples)))
        return cls(images, writers, pages, texts, names, vocabulary)


def _numbered(labels: list[str]) -> tuple[NDArray[np.object_], Indices]:
    numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
    return np.array(list(numbers), object), np.array([numbers[label] for label in labels])


@dataclass(frozen=True)
class TrialData:
    """A corpus with one method's image stages, from which batches are cut."""

    corpus: Corpus
    described: Mapping[Warp, Arrays]
    """The outputs of the method's image stages for the whole corpus, under each warp."""

    def batch(self, rows: Indices, warps: Sequence[Warp] = (NO_WARP,)) -> Batch:
        """Return some rows under each of the warps, without their labels."""

        def stacked(name: str) -> Matrix:
            first, *others = (self.described[warp][name][rows] for warp in warps)
            return np.concatenate([first, *others]) if others else first

        described = {name: stacked(name) for name in self.described[warps[0]]}
        return Batch(self.corpus.images.take(rows), described, warps)

    def labelled(
        self, rows: Indices, columns: Indices | None = None, warps: Sequence[Warp] = (NO_WARP,)
    ) -> Labelled:
        """Return some rows with labels.

        A writer's label is their index in the sorted `columns`, which default to the rows' writers.
        """
        corpus, copies = self.corpus, np.tile(rows, len(warps))
        columns = np.unique(corpus.writers[rows]) if columns is None else columns
        writers = np.searchsorted(columns, corpus.writers[copies])
        texts = corpus.vocabulary[corpus.texts[copies]].tolist()
        return Labelled(self.batch(rows, warps), writers, texts)


def unlabelled_batch(images: ImageStore, fold: Fold) -> Batch | None:
    """Return the images that a fold offers without labels, or None if it has none."""
    store = images.take(fold.unlabelled)
    if more := fold.unlabelled_images:
        # On a cluster, only the corpus's own store can reach the file that they share.
        boxes, dpi = np.r_[store.boxes, more.store.boxes], np.r_[store.dpi, more.store.dpi]
        store = replace(store, boxes=boxes, dpi=dpi)
    return Batch(store) if len(store) else None


def fitted_rows(fold: Fold, *, refit: bool) -> list[Indices]:
    """Return the training rows of each fit that a trial makes."""
    return [fold.train, fold.fitted] if refit else [fold.train]
