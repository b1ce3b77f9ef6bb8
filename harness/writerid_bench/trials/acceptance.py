"""The acceptance score, which decides whether the best-scoring writer is named or nobody is.

It comes from embeddings, since votes and logits only say which known writer is the likeliest.
docs/statistics.md compares it with other statistics.
"""

import math
from fractions import Fraction

import numpy as np

from writerid_bench.arrays import Indices, Matrix, l2_normalise, sums_by

MOST_DEVIATIONS = 4
LEAST_DISTANCE = 1e-4


def writer_centres(embeddings: Matrix, writers: Indices) -> Matrix:
    """Return each writer's mean direction, as (writers, dimensions). Writers count from 0."""
    return l2_normalise(sums_by(writers, l2_normalise(embeddings.astype(np.float32))))


def acceptance_scores(scores: Matrix, embeddings: Matrix, centres: Matrix) -> Matrix:
    """Return how far each sample stands out as its best-scoring writer's. Higher is likelier.

    Closeness is the negative log of the cosine distance to one of the `writer_centres`. The score
    is the closeness to the best-scoring writer, less some standard deviations of the closeness to
    the others. Fewer writers give a less certain deviation, which then counts for less.
    """
    cosines = l2_normalise(embeddings.astype(np.float32)) @ centres.T
    closeness = -np.log((1 - cosines.astype(np.float64)).clip(LEAST_DISTANCE))
    named = np.arange(len(centres)) == scores.argmax(axis=1)[:, None]
    others = closeness[~named].reshape(len(scores), len(centres) - 1)
    deviations = min(MOST_DEVIATIONS, math.sqrt(others.shape[1]))
    return np.asarray(closeness[named] - deviations * others.std(axis=1))


def acceptance_threshold(strangers: Matrix, rate: float) -> float | None:
    """Return the score that at most `rate` of new strangers are expected to exceed.

    `strangers` holds the acceptance scores of strangers' samples. A new one exceeds the k-th
    highest of n with a probability of k / (n + 1), so too few of them give None.
    """
    place = math.floor(Fraction(str(rate)) * (len(strangers) + 1))
    return float(np.sort(strangers)[-min(place, len(strangers))]) if place else None
