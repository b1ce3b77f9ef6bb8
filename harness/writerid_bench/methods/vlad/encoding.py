"""From a sample's descriptors to one short vector, and learning the steps between.

Descriptors and full-length encodings are never held for all samples at once: a word's take about
100 KB and 25 KB.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from writerid_bench.arrays import Arrays, Image, Matrix, l2_normalise, nested, prefixed
from writerid_bench.methods.base import Batch
from writerid_bench.methods.vlad.descriptors import root_sift

CODEBOOK_IMAGES = 512
CODEBOOK_DESCRIPTORS = 65_536
PROJECTION_IMAGES = 4096
IMAGES_AT_ONCE = 256


def learn_encoding(
    batch: Batch, seed: int, sift: dict[str, int], clusters: int, local: int, dimensions: int
) -> Arrays:
    """The codebook, the projection, and the training samples' projected encodings."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(batch))
    codebook = _learn_codebook(batch.take(order[:CODEBOOK_IMAGES]), sift, clusters, local, rng)
    encodings = _encodings(batch.take(order), sift, codebook)
    first = np.stack(list(islice(encodings, PROJECTION_IMAGES)))
    projection = _principal_axes(first, dimensions, rng)
    train = np.vstack([_project(first, projection), *_projected(encodings, projection)])
    return {**prefixed(codebook=codebook, projection=projection), "train": train[order.argsort()]}


def encode(images: Iterable[Image], sift: dict[str, int], model: Arrays) -> Matrix:
    encodings = _encodings(images, sift, nested(model, "codebook"))
    return np.vstack(list(_projected(encodings, nested(model, "projection"))))


def aggregate(descriptors: Matrix, centres: Matrix) -> Matrix:
    """(centres x dimensions,): each centre's summed residuals, signed-rooted, at unit length."""
    nearest = np.argmax(descriptors @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
    members = (nearest == np.arange(len(centres))[:, None]).astype(np.float32)
    residuals = (members @ descriptors - members.sum(axis=1, keepdims=True) * centres).ravel()
    return l2_normalise(np.sign(residuals) * np.sqrt(np.abs(residuals)))


def whitened(projected: Matrix, projection: Arrays, power: float) -> Matrix:
    return l2_normalise(projected / projection["deviations"] ** power)


def _learn_codebook(
    images: Batch, sift: dict[str, int], clusters: int, local: int, rng: np.random.Generator
) -> Arrays:
    from sklearn.cluster import MiniBatchKMeans

    share = CODEBOOK_DESCRIPTORS // len(images)
    found = (root_sift(image, **sift) for image in images)
    descriptors = np.vstack([each[rng.permutation(len(each))[:share]] for each in found])
    if len(descriptors) < (needed := max(clusters, 2)):
        raise ValueError(
            f"the training images give {len(descriptors)} descriptors, and a codebook needs "
            f"{needed}; lower spacing or clusters"
        )
    axes = _principal_axes(descriptors, local, rng)
    k_means = MiniBatchKMeans(clusters, compute_labels=False, random_state=_seed(rng))
    return {**axes, "centres": k_means.fit(_local(descriptors, axes)).cluster_centers_}


def _local(descriptors: Matrix, axes: Arrays) -> Matrix:
    return whitened(_project(descriptors, axes), axes, power=1)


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
