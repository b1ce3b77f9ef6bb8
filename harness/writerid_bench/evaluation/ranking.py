"""From scores to the true writer's rank."""

from dataclasses import dataclass

import numpy as np

from writerid_bench.arrays import Indices, Matrix


@dataclass(frozen=True)
class Ranking:
    ranks: Indices
    """The true writer's position, from 1."""
    predicted: Indices


def rank(scores: Matrix, truth: Indices) -> Ranking:
    """Ties count against the model, in the rank and in the prediction alike."""
    if not np.isfinite(scores).all():
        raise FloatingPointError("the method gave scores that are not finite")
    rows = np.arange(len(truth))
    ranks = (scores >= scores[rows, truth][:, None]).sum(axis=1)
    rivals = scores.astype(np.float64)
    rivals[rows, truth] = -np.inf
    return Ranking(ranks, np.where(ranks == 1, truth, rivals.argmax(axis=1)))
