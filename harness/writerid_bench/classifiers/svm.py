"""Two multi-class SVMs with an RBF kernel: one-against-one, and least squares for large data."""

from collections.abc import Iterator

import cv2
import numpy as np

from writerid_bench.arrays import Arrays, Indices, Matrix, batch_slices, rows_by

MAX_PRECOMPUTED = 8_000
"""The most samples whose kernel matrix is precomputed. It then takes half a gigabyte."""
PAIRS_AT_ONCE = 500_000
VOTED_AT_ONCE = 512

SUPPORTS = 2048
"""The approximate number of the least-squares SVM's support vectors. Each writer has one or
more."""
ROWS_AT_ONCE = 4096
JITTER = 1e-10
"""The ridge added per sample. It exceeds the rounding errors, so that any kernel can be solved."""


def squared_distances(a: Matrix, b: Matrix, times: float = 1.0) -> Matrix:
    """Return `times` the squared Euclidean distance from each row of `a` to each row of `b`.

    The squared norms join the matrix product as extra columns, which saves two passes over it.
    """
    left = np.column_stack([a, np.square(a).sum(axis=1), np.ones(len(a), a.dtype)])
    right = np.column_stack([-2 * b, np.ones(len(b), b.dtype), np.square(b).sum(axis=1)])
    return np.asarray(left @ (times * right).T)


def rbf_kernel(a: Matrix, b: Matrix, gamma: float) -> Matrix:
    """Return exp(-gamma x squared distance) between each row of `a` and each row of `b`."""
    exponents = squared_distances(a, b, times=-gamma)
    if exponents.dtype == np.float64:
        # NumPy vectorises this precision only with AVX-512. The two differ in the last bit.
        return np.asarray(cv2.exp(exponents, exponents))
    return np.asarray(np.exp(exponents, out=exponents))


def fit_pairwise(points: Matrix, writers: Indices, C: float, gamma: float) -> Arrays:
    """Fit scikit-learn's one-against-one SVM, and return the arrays for `score_pairwise`."""
    from sklearn.svm import SVC

    if len(points) <= MAX_PRECOMPUTED:
        svc = SVC(C=C, kernel="precomputed").fit(rbf_kernel(points, points, gamma), writers)
    else:
        svc = SVC(C=C, gamma=gamma).fit(points, writers)
    # With two classes, scikit-learn turns the signs round so that positive means the second.
    sign = -1 if len(svc.classes_) == 2 else 1
    return {
        "supports": points[svc.support_].astype(np.float32),
        "supports_per_writer": svc.n_support_,
        "coefficients": sign * svc.dual_coef_.astype(np.float32),
        "intercepts": sign * svc.intercept_,
    }


def score_pairwise(model: Arrays, points: Matrix, gamma: float) -> Matrix:
    """Return each writer's one-against-one votes as (samples, writers), with margins for ties.

    The scores equal those of `SVC.decision_function`.
    """
    step = max(1, PAIRS_AT_ONCE // len(model["supports_per_writer"]) ** 2)
    blocks = (points[rows] for rows in batch_slices(len(points), VOTED_AT_ONCE))
    kernels = (rbf_kernel(model["supports"], block, gamma) for block in blocks)
    chunks = (each[:, some] for each in kernels for some in batch_slices(each.shape[1], step))
    return np.vstack([_votes(model, chunk) for chunk in chunks])


def _votes(model: Arrays, similarity: Matrix) -> Matrix:
    """Return the scores of `score_pairwise`, given the kernel as (supports, samples)."""
    writers = len(model["supports_per_writer"])
    ends = np.cumsum(model["supports_per_writer"])

    # contributions[i, j]: what writer i's supports add to the margin of i's contest with j.
    contributions = np.zeros((writers, writers, similarity.shape[1]), np.float32)
    for writer, (start, end) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        part = model["coefficients"][:, start:end] @ similarity[start:end]
        contributions[writer, :writer] = -part[:writer]
        contributions[writer, writer + 1 :] = part[writer:]
    contributions[np.triu_indices(writers, k=1)] += model["intercepts"][:, None]

    margins = contributions - contributions.transpose(1, 0, 2)
    summed = margins.sum(axis=1, dtype=np.float64)
    return np.asarray((margins > 0).sum(axis=1) + summed / (3 * (np.abs(summed) + 1))).T


def fit_least_squares(points: Matrix, writers: Indices, C: float, gamma: float) -> Arrays:
    """Fit a one-against-all least-squares SVM, and return arrays for `score_least_squares`."""
    from scipy.linalg import block_diag, solve
    from scipy.sparse import csc_array

    # Means of a few samples by one writer span what tells writers apart better than samples do.
    fraction = min(1, SUPPORTS / len(points))
    counts = [(own, max(1, round(fraction * len(own)))) for own in rows_by(writers)]
    groups = [rows for own, count in counts for rows in np.array_split(own, count)]
    supports = np.stack([points[rows].mean(axis=0) for rows in groups])
    members = csc_array((np.ones(len(points)), (writers, np.arange(len(points)))))
    norms = block_diag(rbf_kernel(supports, supports, gamma), 0)
    # In the pairwise SVM, a sample costs C in its contest with each other writer.
    products = norms / (C * writers.max())
    sums = np.zeros((members.shape[0], len(norms)))
    for rows, basis in _bases(points, supports, gamma):
        products += basis.T @ basis
        sums += members[:, rows] @ basis
    products[np.diag_indices_from(products)] += JITTER * len(points)
    return {"supports": supports, "weights": solve(products, sums.T, assume_a="pos")}


def score_least_squares(model: Arrays, points: Matrix, gamma: float) -> Matrix:
    """Return the least-squares SVM's output for each writer, as (samples, writers)."""
    bases = _bases(points.astype(np.float64), model["supports"], gamma)
    return np.vstack([(basis @ model["weights"]).astype(np.float32) for _, basis in bases])


def _bases(points: Matrix, supports: Matrix, gamma: float) -> Iterator[tuple[slice, Matrix]]:
    """Yield batches of rows, each with its kernel to the supports and ones for the intercept."""
    for rows in batch_slices(len(points), ROWS_AT_ONCE):
        similarity = rbf_kernel(points[rows], supports, gamma)
        yield rows, np.column_stack([similarity, np.ones(len(similarity))])
