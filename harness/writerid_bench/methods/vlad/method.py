"""The `vlad` method."""

from typing import ClassVar

from pydantic import Field

from writerid_bench.arrays import Arrays, Matrix, nested, prefixed
from writerid_bench.classifiers.discriminant import fit_discriminant, score_discriminant
from writerid_bench.methods.base import Appetite, Batch, Fitting, Method, Stage
from writerid_bench.methods.vlad.descriptors import LENGTH
from writerid_bench.methods.vlad.encoding import encode, learn_encoding, whitened


class Vlad(Method):
    """RootSIFT along the contours, in a VLAD encoding that learns from no labels."""

    name: ClassVar[str] = "vlad"
    appetite: ClassVar[Appetite] = Appetite(memory_gb=2)

    cell: int = Field(4, ge=1, le=32)
    """The side of each of a descriptor's 4 x 4 cells, in pixels."""
    spacing: int = Field(3, ge=1, le=100)
    """Steps along a contour from one descriptor to the next."""
    local_dimensions: int = Field(64, ge=2, le=LENGTH)
    """What PCA keeps of each descriptor."""
    clusters: int = Field(100, ge=1, le=512)
    """The size of the k-means codebook."""
    dimensions: int = Field(512, ge=2, le=2048)
    """What PCA keeps of each encoding, if there are more training samples than that."""
    whitening: float = Field(0.5, ge=0, le=1)
    """Each of those is divided by its deviation to this power."""
    shrinkage: float = Field(0.1, gt=0, le=1)
    """Of the discriminant that identifies known writers. At 1 it picks the nearest mean."""

    def fold_stage(self) -> Stage:
        sizes = {"local": self.local_dimensions, "dimensions": self.dimensions}
        return Stage(learn_encoding, {"sift": self._sift, "clusters": self.clusters, **sizes})

    def fit(self, fitting: Fitting) -> Arrays:
        model = dict(fitting.shared)
        train = self._whitened(model, model.pop("train"))
        discriminant = fit_discriminant(train, fitting.train.writers, self.shrinkage)
        return {**model, **prefixed(discriminant=discriminant)}

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        return score_discriminant(nested(model, "discriminant"), self.embed(model, batch))

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        return self._whitened(model, encode(batch, self._sift, model))

    def _whitened(self, model: Arrays, projected: Matrix) -> Matrix:
        return whitened(projected, nested(model, "projection"), self.whitening)

    @property
    def _sift(self) -> dict[str, int]:
        return {"cell": self.cell, "spacing": self.spacing}
