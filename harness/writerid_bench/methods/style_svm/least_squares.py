"""A least-squares SVM on a fixed number of supports (Suykens et al., 2002).

Each writer stands against all the rest, and all of them share one linear system. So its time
grows with the samples, and not with their square or with the pairs of writers.
"""

from collections.abc import Iterator

import numpy as np

from writerid_bench.arrays import Arrays, Indices, Matrix, rows_by, slices_of
from writerid_bench.methods.style_svm.kernel import kernel

SUPPORTS = 2048
"""About so many, with one or more for each writer."""
ROWS_AT_ONCE = 4096
JITTER = 1e-10
"""For each sample. It is above the rounding of the products, so that any kernel can be solved."""


def fit_least_squares(points: Matrix, writers: Indices, C: float, gamma: float) -> Arrays:
    from scipy.linalg import block_diag, solve
    from scipy.sparse import csc_array

    # Means of a few samples by one writer span what tells writers apart better than samples do.
    share = min(1, SUPPORTS / len(points))
    counts = [(own, max(1, round(share * len(own)))) for own in rows_by(writers)]
    groups = [rows for own, count in counts for rows in np.array_split(own, count)]
    supports = np.stack([points[rows].mean(axis=0) for rows in groups])
    members = csc_array((np.ones(len(points)), (writers, np.arange(len(points)))))
    norms = block_diag(kernel(supports, supports, gamma), 0)
    # In the pairwise SVM, a sample costs C in its contest with each other writer.
    products = norms / (C * writers.max())
    sums = np.zeros((members.shape[0], len(norms)))
    for rows, basis in _bases(points, supports, gamma):
        products += basis.T @ basis
        sums += members[:, rows] @ basis
    products[np.diag_indices_from(products)] += JITTER * len(points)
    return {"supports": supports, "weights": solve(products, sums.T, assume_a="pos")}


def score_least_squares(model: Arrays, points: Matrix, gamma: float) -> Matrix:
    bases = _bases(points.astype(np.float64), model["supports"], gamma)
    return np.vstack([(basis @ model["weights"]).astype(np.float32) for _, basis in bases])


def _bases(points: Matrix, supports: Matrix, gamma: float) -> Iterator[tuple[slice, Matrix]]:
    """Some points at a time: their kernel with the supports, and a one for the intercept."""
    for rows in slices_of(len(points), ROWS_AT_ONCE):
        likeness = kernel(points[rows], supports, gamma)
        yield rows, np.column_stack([likeness, np.ones(len(likeness))])
