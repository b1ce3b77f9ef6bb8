"""A fitted method, applied to images from outside its dataset."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Image, Matrix
from writerid_bench.data.images import ImageStore
from writerid_bench.evaluation.in_process import describe
from writerid_bench.evaluation.ranking import require_finite
from writerid_bench.methods.base import Batch, Method
from writerid_bench.methods.probe.method import in_precision, is_probe_stage

DRIFT = 0.15
"""Of an output's length. Another device or precision moves a network's by a few hundredths."""
ROUNDING = 1e-4
"""The drift that is allowed to a user's code that has been edited since the export."""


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
