"""An SVM for each pair of writers: LIBSVM fits them, and matrix products score with them."""

import numpy as np

from writerid_bench.arrays import Arrays, Indices, Matrix, slices_of
from writerid_bench.methods.style_svm.kernel import kernel

LARGEST_PRECOMPUTED = 8_000
"""Its kernel takes the half gigabyte that a trial may."""
PAIRS_AT_ONCE = 500_000
ROWS_AT_ONCE = 512


def fit_pairwise(points: Matrix, writers: Indices, C: float, gamma: float) -> Arrays:
    from sklearn.svm import SVC

    if len(points) <= LARGEST_PRECOMPUTED:
        svc = SVC(C=C, kernel="precomputed").fit(kernel(points, points, gamma), writers)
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
    """`SVC.decision_function`: one-against-one votes, with ties broken by the summed margins."""
    step = max(1, PAIRS_AT_ONCE // len(model["supports_per_writer"]) ** 2)
    blocks = (points[rows] for rows in slices_of(len(points), ROWS_AT_ONCE))
    kernels = (kernel(model["supports"], block, gamma) for block in blocks)
    chunks = (each[:, some] for each in kernels for some in slices_of(each.shape[1], step))
    return np.vstack([_votes(model, chunk) for chunk in chunks])


def _votes(model: Arrays, likeness: Matrix) -> Matrix:
    """From the kernel of (supports, samples)."""
    writers = len(model["supports_per_writer"])
    ends = np.cumsum(model["supports_per_writer"])

    # pulls[i, j]: what writer i's supports add to the margin of i's contest with j.
    pulls = np.zeros((writers, writers, likeness.shape[1]), np.float32)
    for writer, (start, end) in enumerate(zip([0, *ends[:-1]], ends, strict=True)):
        pull = model["coefficients"][:, start:end] @ likeness[start:end]
        pulls[writer, :writer], pulls[writer, writer + 1 :] = -pull[:writer], pull[writer:]
    pulls[np.triu_indices(writers, k=1)] += model["intercepts"][:, None]

    margins = pulls - pulls.transpose(1, 0, 2)
    summed = margins.sum(axis=1, dtype=np.float64)
    return np.asarray((margins > 0).sum(axis=1) + summed / (3 * (np.abs(summed) + 1))).T
