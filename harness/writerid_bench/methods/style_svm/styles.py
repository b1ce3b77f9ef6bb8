"""Writing styles: learnt from training samples without their labels, then measured in any."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from writerid_bench.arrays import Arrays, Matrix, evenly_spaced_rows
from writerid_bench.classifiers.svm import squared_distances
from writerid_bench.features.histograms import root_frequencies
from writerid_bench.methods.base import Batch

MOST_SAMPLES = 16_000
"""To learn from. More would move the styles little, and Ward's memory grows with their square."""

StyleKind = Literal["lda", "kmeans", "hierarchical"]


def learn_styles(
    batch: Batch, seed: int, kind: StyleKind, topics: int, features: Sequence[str]
) -> Arrays:
    """`styles`, as (topics, bins), and `train`, the batch's own style vectors."""
    rows = evenly_spaced_rows(len(batch), MOST_SAMPLES)
    described = {name: batch.described[name][rows] for name in features}
    if kind == "lda":
        from writerid_bench.methods.style_svm.lda import DenseLda

        lda = DenseLda(topics, random_state=seed).fit(_counts(described, features))
        styles = lda.components_
    else:
        from sklearn.cluster import AgglomerativeClustering, KMeans

        points = root_frequencies(described, features).astype(np.float64)
        clustering = (
            KMeans(topics, n_init=4, random_state=seed)
            if kind == "kmeans"
            else AgglomerativeClustering(topics, linkage="ward")
        )
        labels = clustering.fit_predict(points)
        styles = np.stack([points[labels == label].mean(axis=0) for label in np.unique(labels)])
    return {"styles": styles, "train": style_vectors(batch, styles, kind, features)}


def style_vectors(batch: Batch, styles: Matrix, kind: StyleKind, features: Sequence[str]) -> Matrix:
    """(samples, topics): the root of a sample's mix of LDA styles, or its cluster distances."""
    if kind == "lda":
        from writerid_bench.methods.style_svm.variational import PRIOR, mixes

        return np.sqrt(mixes(_counts(batch.described, features), styles, PRIOR))
    points = root_frequencies(batch.described, features).astype(np.float64)
    return np.asarray(np.sqrt(squared_distances(points, styles).clip(0)))


def _counts(described: Arrays, features: Sequence[str]) -> Matrix:
    return np.hstack([described[name] for name in features], dtype=np.float64)
