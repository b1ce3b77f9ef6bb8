"""The acceptance score, which decides whether the best-scoring writer is named or nobody is.

It comes from embeddings, since votes and logits only say which known writer is the likeliest.
docs/statistics.md says how it was chosen.
"""

import math
from fractions import Fraction

import numpy as np

from writerid_bench.arrays import Indices, Matrix, l2_normalise, sums_by

RIDGE = 0.2
"""The penalty on the squared weights, which keeps those of alike writers from cancelling out."""
DEVIATIONS_PER_ROOT, MOST_DEVIATIONS = 1.5, 6
"""With n other writers, the lead must exceed 1.5 times the root of n deviations, and at most 6."""
LEAST_DISTANCE = 1e-4


def writer_centres(embeddings: Matrix, writers: Indices) -> Matrix:
    """Return each writer's mean direction, as (writers, dimensions). Writers count from 0."""
    return l2_normalise(sums_by(writers, l2_normalise(embeddings.astype(np.float32))))


def acceptance_scores(scores: Matrix, embeddings: Matrix, centres: Matrix) -> Matrix:
    """Return how far each sample stands out as its best-scoring writer's. Higher is likelier.

    The score adds two things. Closeness is the negative log of the cosine distance to that writer's
    centre. The lead comes from a ridge regression of the sample on all the `writer_centres`: a
    stranger is a mixture of many, and a known writer takes most of the weight. It is that writer's
    weight, less the highest and some standard deviations of the other weights. Fewer writers make
    a poorer mixture, so the lead then counts for less.
    """
    cosines = (l2_normalise(embeddings.astype(np.float32)) @ centres.T).astype(np.float64)
    named = np.arange(len(centres)) == scores.argmax(axis=1)[:, None]
    weights = np.linalg.solve(centres @ centres.T + RIDGE * np.eye(len(centres)), cosines.T).T
    others = weights[~named].reshape(len(scores), len(centres) - 1)
    root = math.sqrt(others.shape[1])
    deviations = min(MOST_DEVIATIONS, DEVIATIONS_PER_ROOT * root)
    lead = weights[named] - others.max(axis=1) - deviations * others.std(axis=1)
    return np.asarray(root * lead - np.log((1 - cosines[named]).clip(LEAST_DISTANCE)))


def acceptance_threshold(strangers: Matrix, rate: float) -> float | None:
    """Return the score that at most `rate` of new strangers are expected to exceed.

    `strangers` holds the acceptance scores of strangers' samples. A new one exceeds the k-th
    highest of n with a probability of k / (n + 1), so too few of them give None.
    """
    place = math.floor(Fraction(str(rate)) * (len(strangers) + 1))
    return float(np.sort(strangers)[-min(place, len(strangers))]) if place else None
