"""The `vlad` method: local descriptors in a VLAD encoding (Christlein et al.).

Descriptors and full-length encodings are never held for all samples at once, since those of one
word take about 100 KB and 25 KB.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar

import numpy as np
from pydantic import Field

from writerid_bench.arrays import Arrays, Image, Matrix, l2_normalise, nested, prefixed
from writerid_bench.classifiers.discriminant import fit_discriminant, score_discriminant
from writerid_bench.features.sift import SIFT_LENGTH, root_sift
from writerid_bench.methods.base import Appetite, Batch, Fitting, Method, Stage

CODEBOOK_IMAGES = 512
CODEBOOK_DESCRIPTORS = 65_536
PROJECTION_IMAGES = 4096
IMAGES_AT_ONCE = 256


class Vlad(Method):
    """RootSIFT along the contours, in a VLAD encoding that learns from no labels."""

    name: ClassVar[str] = "vlad"
    appetite: ClassVar[Appetite] = Appetite(memory_gb=2)

    cell: int = Field(4, ge=1, le=32)
    """The side of each of a descriptor's 4 x 4 cells, in pixels."""
    spacing: int = Field(3, ge=1, le=100)
    """The number of steps along a contour from one descriptor to the next."""
    local_dimensions: int = Field(64, ge=2, le=SIFT_LENGTH)
    """The number of dimensions that PCA keeps of each SIFT descriptor."""
    clusters: int = Field(100, ge=1, le=512)
    """The size of the k-means codebook."""
    dimensions: int = Field(512, ge=2, le=2048)
    """The number of dimensions that PCA keeps of each VLAD encoding, if there are more training
    samples than that."""
    whitening: float = Field(0.5, ge=0, le=1)
    """The strength of PCA whitening: each dimension of an encoding is divided by its standard
    deviation to this power."""
    shrinkage: float = Field(0.1, gt=0, le=1)
    """The covariance shrinkage of the linear discriminant that identifies known writers. At 1 it
    picks the nearest mean."""

    def fold_stage(self) -> Stage:
        """Return the stage that learns a fold's codebook and PCA projection."""
        sizes = {"local": self.local_dimensions, "dimensions": self.dimensions}
        return Stage(learn_encoding, {"sift": self._sift, "clusters": self.clusters, **sizes})

    def fit(self, fitting: Fitting) -> Arrays:
        """Fit a linear discriminant to the training samples' whitened VLAD encodings."""
        model = dict(fitting.shared)
        train = self._whitened(model, model.pop("train"))
        discriminant = fit_discriminant(train, fitting.train.writers, self.shrinkage)
        return {**model, **prefixed(discriminant=discriminant)}

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        """Return each writer's log likelihood for each sample's VLAD encoding."""
        return score_discriminant(nested(model, "discriminant"), self.embed(model, batch))

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        """Return each sample's VLAD encoding, whitened and L2-normalised."""
        return self._whitened(model, encode(batch, self._sift, model))

    def _whitened(self, model: Arrays, projected: Matrix) -> Matrix:
        return _whiten(projected, nested(model, "projection"), self.whitening)

    @property
    def _sift(self) -> dict[str, int]:
        return {"cell": self.cell, "spacing": self.spacing}


def learn_encoding(
    batch: Batch, seed: int, sift: dict[str, int], clusters: int, local: int, dimensions: int
) -> Arrays:
    """Learn a k-means codebook and a PCA projection from the batch, without labels.

    Returns their arrays under `codebook/` and `projection/`, and the batch's encodings as `train`.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(batch))
    codebook = _learn_codebook(batch.take(order[:CODEBOOK_IMAGES]), sift, clusters, local, rng)
    encodings = _encodings(batch.take(order), sift, codebook)
    first = np.stack(list(islice(encodings, PROJECTION_IMAGES)))
    projection = _principal_axes(first, dimensions, rng)
    train = np.vstack([_project(first, projection), *_projected(encodings, projection)])
    return {**prefixed(codebook=codebook, projection=projection), "train": train[order.argsort()]}


def encode(images: Iterable[Image], sift: dict[str, int], model: Arrays) -> Matrix:
    """Return each image's VLAD encoding after PCA, under a model from `learn_encoding`."""
    encodings = _encodings(images, sift, nested(model, "codebook"))
    return np.vstack(list(_projected(encodings, nested(model, "projection"))))


def aggregate(descriptors: Matrix, centres: Matrix) -> Matrix:
    """Return an image's VLAD vector: each centre's summed residuals, rooted and L2-normalised."""
    nearest = np.argmax(descriptors @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
    members = (nearest == np.arange(len(centres))[:, None]).astype(np.float32)
    residuals = (members @ descriptors - members.sum(axis=1, keepdims=True) * centres).ravel()
    return l2_normalise(np.sign(residuals) * np.sqrt(np.abs(residuals)))


def _whiten(projected: Matrix, projection: Arrays, power: float) -> Matrix:
    return l2_normalise(projected / projection["deviations"] ** power)


def _learn_codebook(
    images: Batch, sift: dict[str, int], clusters: int, local: int, rng: np.random.Generator
) -> Arrays:
    from sklearn.cluster import MiniBatchKMeans

    per_image = CODEBOOK_DESCRIPTORS // len(images)
    found = (root_sift(image, **sift) for image in images)
    descriptors = np.vstack([each[rng.permutation(len(each))[:per_image]] for each in found])
    if len(descriptors) < (needed := max(clusters, 2)):
        raise ValueError(
            f"the training images give {len(descriptors)} descriptors, and a codebook needs "
            f"{needed}; lower spacing or clusters"
        )
    axes = _principal_axes(descriptors, local, rng)
    k_means = MiniBatchKMeans(clusters, compute_labels=False, random_state=_seed(rng))
    return {**axes, "centres": k_means.fit(_local(descriptors, axes)).cluster_centers_}


def _local(descriptors: Matrix, axes: Arrays) -> Matrix:
    return _whiten(_project(descriptors, axes), axes, power=1)


def _encodings(images: Iterable[Image], sift: dict[str, int], codebook: Arrays) -> Iterator[Matrix]:
    for image in images:
        yield aggregate(_local(root_sift(image, **sift), codebook), codebook["centres"])


def _principal_axes(rows: Matrix, count: int, rng: np.random.Generator) -> Arrays:
    from sklearn.decomposition import PCA

    count = min(count, len(rows) - 1, rows.shape[1])
    pca = PCA(count, svd_solver="randomized", iterated_power=1, random_state=_seed(rng)).fit(rows)
    deviations = np.sqrt(pca.explained_variance_)
    # Whitening must not magnify the rounding errors along an axis that the rows do not span.
    deviations = deviations.clip(1e-3 * deviations[0] + 1e-12)
    return {
        "mean": pca.mean_,
        "axes": np.ascontiguousarray(pca.components_),
        "deviations": deviations,
    }


def _project(rows: Matrix, projection: Arrays) -> Matrix:
    return np.asarray((rows - projection["mean"]) @ projection["axes"].T)


def _projected(encodings: Iterator[Matrix], projection: Arrays) -> Iterator[Matrix]:
    while chunk := list(islice(encodings, IMAGES_AT_ONCE)):
        yield _project(np.stack(chunk), projection)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**32))
