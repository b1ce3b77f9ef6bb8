"""The `texture` method."""

from collections.abc import Sequence
from typing import ClassVar

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.classifiers.templates import (
    Shrinkage,
    embedded,
    fit_templates,
    template_similarity,
)
from writerid_bench.features.texture import describe_texture
from writerid_bench.methods.base import Appetite, Batch, Fitting, Method, Stage


class Texture(Method):
    """Hinges at four scales, Quill and local binary patterns. It needs no network."""

    name: ClassVar[str] = "texture"
    appetite: ClassVar[Appetite] = Appetite(memory_gb=1)

    shrinkage: Shrinkage = 0.3
    """Of the covariance within writers. Near 1, nothing is whitened."""

    def image_stages(self) -> Sequence[Stage]:
        return [Stage(describe_texture, {})]

    def fit(self, fitting: Fitting) -> Arrays:
        # Roots of frequencies are on one scale already, and standardising would magnify rare bins.
        return fit_templates(fitting.train, "texture", self.shrinkage, standardise=False)

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        return template_similarity(model, batch.described["texture"])

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        return embedded(model, batch.described["texture"])
