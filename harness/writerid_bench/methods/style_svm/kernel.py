"""Distances and the RBF kernel, each from one matrix product."""

import numpy as np

from writerid_bench.arrays import Matrix


def squared_distances(a: Matrix, b: Matrix, times: float = 1.0) -> Matrix:
    """(a, b). The rows' own squares ride along as columns, which saves two passes over it."""
    left = np.column_stack([a, np.square(a).sum(axis=1), np.ones(len(a), a.dtype)])
    right = np.column_stack([-2 * b, np.ones(len(b), b.dtype), np.square(b).sum(axis=1)])
    return np.asarray(left @ (times * right).T)


def kernel(a: Matrix, b: Matrix, gamma: float) -> Matrix:
    exponents = squared_distances(a, b, times=-gamma)
    return np.asarray(np.exp(exponents, out=exponents))
