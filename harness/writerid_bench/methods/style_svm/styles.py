"""Learning writing styles from unlabelled training samples, and describing any sample by them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from writerid_bench.arrays import Arrays, Matrix, evenly_spaced_rows
from writerid_bench.classifiers.svm import squared_distances
from writerid_bench.features.histograms import root_frequencies
from writerid_bench.keys import key_of_bytes
from writerid_bench.methods.base import Batch

MAX_SAMPLES = 16_000
"""The most samples to learn styles from. Ward clustering's memory grows with their square."""
RECENT_BYTES = 30_000_000
"""The memory in which a process keeps the topic proportions that it has computed."""

StyleKind = Literal["lda", "kmeans", "hierarchical"]

_recent: dict[object, Matrix] = {}


def learn_styles(
    batch: Batch, seed: int, kind: StyleKind, topics: int, features: Sequence[str]
) -> Arrays:
    """Learn `topics` writing styles from the batch's features, by LDA or by clustering.

    Returns `styles`, as (topics, bins), and `train`, which holds the batch's own style vectors.
    """
    rows = evenly_spaced_rows(len(batch), MAX_SAMPLES)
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
    """Return (samples, topics): the roots of LDA topic proportions, or distances to clusters."""
    if kind == "lda":
        return np.sqrt(_topic_proportions(_counts(batch.described, features), styles))
    points = root_frequencies(batch.described, features).astype(np.float64)
    return np.asarray(np.sqrt(squared_distances(points, styles).clip(0)))


def _topic_proportions(counts: Matrix, topics: Matrix) -> Matrix:
    """Recent proportions are kept, since trials that differ only in their SVM share them."""
    from writerid_bench.methods.style_svm.variational import PRIOR, topic_proportions

    key = tuple((each.shape, key_of_bytes(each.tobytes())) for each in (counts, topics))
    if (proportions := _recent.get(key)) is None:
        proportions = topic_proportions(counts, topics, PRIOR)
        if sum(each.nbytes for each in [proportions, *_recent.values()]) > RECENT_BYTES:
            _recent.clear()
        _recent[key] = proportions
    return proportions


def _counts(described: Arrays, features: Sequence[str]) -> Matrix:
    return np.hstack([described[name] for name in features], dtype=np.float64)
