"""Linear discriminant analysis with a shrunk covariance, solved in closed form."""

import numpy as np

from writerid_bench.arrays import Arrays, Indices, Matrix, sums_by


def fit_discriminant(features: Matrix, writers: Indices, shrinkage: float) -> Arrays:
    """Fit a linear discriminant with the same prior for every writer, and return its arrays.

    `shrinkage`, up to 1, moves the covariance towards a multiple of the identity.
    """
    mean = features.mean(axis=0, dtype=np.float64)
    points = features - mean
    centres = sums_by(writers, points) / np.bincount(writers)[:, None]
    points -= centres[writers]
    scatter = points.T @ points / len(points)
    # With one sample a writer there is no scatter, and the writers' own spread sets the scale.
    spread = scatter.diagonal().mean() if len(points) > len(centres) else np.square(centres).mean()
    ridge = shrinkage * spread + 1e-12
    weights = np.linalg.solve((1 - shrinkage) * scatter + ridge * np.eye(len(mean)), centres.T)
    return {"mean": mean, "weights": weights, "offsets": -np.sum(centres.T * weights, axis=0) / 2}


def score_discriminant(model: Arrays, features: Matrix) -> Matrix:
    """Return each writer's log likelihood as (samples, writers), up to a constant per sample."""
    return np.asarray((features - model["mean"]) @ model["weights"] + model["offsets"])
