"""A fitted method, applied to images from outside its dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import (
    Arrays,
    Image,
    Indices,
    Matrix,
    batch_slices,
    evenly_spaced_rows,
    l2_normalise,
)
from writerid_bench.data.image_store import ImageStore
from writerid_bench.methods.base import Batch, Method
from writerid_bench.methods.probe.method import in_precision, is_probe_stage
from writerid_bench.trials.ranking import require_finite
from writerid_bench.trials.stages import describe

DRIFT = 0.15
"""Of an output's length. Another device or precision moves a network's by a few hundredths."""
ROUNDING = 1e-4
"""The drift that is allowed to a user's code that has been edited since the export."""

MOST_VALUES = 50_000_000
"""100 MB of embeddings."""
QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class _ImagesInMemory(ImageStore):
    """An image store without a file, so that a killed command leaves no handwriting on disk."""

    content: bytes

    @classmethod
    def of(cls, images: Sequence[Image]) -> "_ImagesInMemory":
        sizes = np.array([image.size for image in images])
        boxes = np.column_stack([sizes.cumsum() - sizes, [image.shape for image in images]])
        return cls(Path(os.devnull), boxes, b"".join(image.tobytes() for image in images))

    def pixels(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.content, np.uint8)


@dataclass(frozen=True)
class Scorer:
    method: Method
    model: Arrays
    files: Mapping[str, Path]
    bfloat16: bool | None = None
    """The precision of all of the method's probes, if its parameters do not give it."""

    def apply(self, images: Sequence[Image]) -> tuple[Matrix, Matrix]:
        """Their scores and their embeddings."""
        store, stages = _ImagesInMemory.of(images), self.method.image_stages()
        if self.bfloat16 is not None:
            stages = [in_precision(stage, bfloat16=self.bfloat16) for stage in stages]
        batch = Batch(store, describe(stages, store, self.files))
        scores = require_finite(self.method.score(self.model, batch))
        return scores, require_finite(self.method.embed(self.model, batch))

    def witness(self, images: Sequence[Image]) -> Arrays:
        """What it makes of these images of one shape, for `reproduces` to hold later code to."""
        scores, embeddings = self.apply(images)
        return {"images": np.stack(images), "scores": scores, "embeddings": embeddings}

    def in_precision_of(self, witness: Arrays) -> "Scorer":
        """This scorer with its probes in the precision that comes nearest to the witness.

        Version 0.1.0 did not record the precision, and a user's method may hold its probes where
        no parameter reaches them.
        """

        def gap(scorer: Scorer) -> float:
            _, embeddings = scorer.apply(list(witness["images"]))
            return float(np.linalg.norm(embeddings - witness["embeddings"]))

        if not any(map(is_probe_stage, self.method.image_stages())):
            return self
        return min((replace(self, bfloat16=each) for each in (False, True)), key=gap)

    def reproduces(self, witness: Arrays, drift: float) -> bool:
        now = self.witness(list(witness["images"]))
        return all(_alike(now[name], witness[name], drift) for name in ("scores", "embeddings"))


def _alike(now: Matrix, then: Matrix, drift: float) -> bool:
    spread = np.linalg.norm(then - then.mean())
    return now.shape == then.shape and bool(np.linalg.norm(now - then) <= drift * spread + 1e-6)


@dataclass(frozen=True)
class KnownSamples:
    embeddings: Matrix
    """Of unit length, in half precision."""
    writers: Indices
    """In rising order, with every writer's number."""

    @classmethod
    def of(cls, embeddings: Matrix, writers: Indices) -> "KnownSamples":
        return cls(l2_normalise(embeddings).astype(np.float16), writers)

    def compare(self, embeddings: Matrix, nearest: int = 0) -> tuple[Matrix, Indices, Matrix]:
        """For each row: every writer's highest cosine; the nearest samples, and their cosines."""
        starts = np.unique(self.writers, return_index=True)[1]
        similarity, rows, closeness = [], [], []
        for some in batch_slices(len(embeddings), QUERIES_AT_ONCE):
            queries = l2_normalise(embeddings[some].astype(np.float32))
            cosines = queries @ self._directions.T
            similarity.append(np.maximum.reduceat(cosines, starts, axis=1))
            rows.append(_highest(cosines, nearest))
            closeness.append(np.take_along_axis(cosines, rows[-1], axis=1).clip(-1, 1))
        return np.vstack(similarity), np.vstack(rows), np.vstack(closeness)

    @cached_property
    def _directions(self) -> Matrix:
        # Rounding has changed their lengths, by enough to reorder close neighbours.
        return l2_normalise(self.embeddings.astype(np.float32))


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
        [own[evenly_spaced_rows(len(own), most)] for own in np.split(ordered, starts[1:])]
    )
