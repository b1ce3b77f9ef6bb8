"""The `texture` method."""

from collections.abc import Sequence
from typing import ClassVar

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.classifiers.templates import (
    Shrinkage,
    fit_with_copies,
    template_similarity,
    whitened_embedding,
)
from writerid_bench.features.texture import describe_texture
from writerid_bench.methods.base import Appetite, Batch, Fitting, Stage
from writerid_bench.methods.capture_blind import CaptureBlind


class Texture(CaptureBlind):
    """Hinges at four scales, Quill and local binary patterns. It needs no network."""

    name: ClassVar[str] = "texture"
    appetite: ClassVar[Appetite] = Appetite(memory_gb=1)

    shrinkage: Shrinkage = 0.5
    """The shrinkage of the within-writer covariance that whitens the features. Near 1, nothing is
    whitened."""

    def image_stages(self) -> Sequence[Stage]:
        """Return the stage that computes each image's texture descriptor."""
        return self.with_copies([Stage(describe_texture, {})], of_some=True)

    def fit(self, fitting: Fitting) -> Arrays:
        """Learn a whitening and each writer's templates from the texture descriptors."""
        train = fitting.train
        # Roots of frequencies are on one scale already, and standardising would magnify rare bins.
        return fit_with_copies(
            train.batch.described,
            "texture",
            train.writers,
            train.texts,
            self.shrinkage,
            standardise=False,
        )

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        """Return the cosine between each sample and each writer's nearest template."""
        return template_similarity(model, batch.described["texture"])

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """Return each sample's texture descriptor, whitened and L2-normalised."""
        return whitened_embedding(model, batch.described["texture"])
