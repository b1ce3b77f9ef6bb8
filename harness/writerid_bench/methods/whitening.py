"""Turning down the directions in which one writer's samples vary."""

import numpy as np

from writerid_bench.arrays import Matrix, spread_rows

RANK = 512
"""How many directions. The rest are left alone, so no matrix of features by features is needed."""


def fit_whitening(residuals: Matrix, shrinkage: float) -> Matrix:
    """(rank, features), for `whiten`. `shrinkage`, below 1, draws the covariance to a sphere."""
    count = len(residuals)
    seeds = residuals[spread_rows(count, RANK)]
    basis, _ = np.linalg.qr(residuals @ seeds.T)
    # Nystrom's approximation: the covariance is about sketch.T @ sketch, and exactly so
    # when the seeds span the residuals.
    sketch = basis.T @ residuals / count**0.5
    variances, rotation = np.linalg.eigh(sketch @ sketch.T)
    spread = float(np.einsum("ij,ij->i", residuals, residuals).mean()) / residuals.shape[1]
    ridge = shrinkage / (1 - shrinkage) * spread + 1e-12
    deviations = np.sqrt(variances.clip(0) + ridge)
    return np.asarray((rotation / np.sqrt(deviations * (deviations + ridge**0.5))).T @ sketch)


def whiten(axes: Matrix, points: Matrix) -> Matrix:
    """Times the inverse root of the shrunk covariance, up to a constant."""
    return np.asarray(points - points @ axes.T @ axes)
