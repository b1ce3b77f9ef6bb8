"""The variational updates of LDA, for all documents at once.

`counts` is (documents, words). `documents` (gamma) and `topics` (lambda) are Dirichlet parameters,
a row each. The word assignments (phi) are never formed: see Hoffman, Blei and Bach (2010).
"""

import math
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from numba import njit
from scipy.special import digamma, gammaln

from writerid_bench.arrays import Matrix

PRIOR = 1.0
PASSES_PER_CHECK = 20
SETTLED_MIX = 1e-5
MAX_DOCUMENT_PASSES = 2_000
TINY = 1e-30

Real = Callable[[float], float]
"""`np.float32` or `np.float64`."""


def fit_topics(
    counts: Matrix, start: Matrix, priors: tuple[float, float], tolerance: float, most_passes: int
) -> tuple[Matrix, int]:
    """Fit LDA topics from a positive `start`, and return them with the number of passes taken.

    The passes run in single precision, which is twice as fast, and the bound in double.
    """
    document_prior, topic_prior = priors
    tokens = max(float(counts.sum()), 1.0)
    topics = old_topics = (topic_prior + start * tokens / start.sum()).astype(np.float32)
    single = counts.astype(np.float32)
    documents = old_documents = _uniform_start(single, len(topics), document_prior)
    best, by_word = -math.inf, np.ascontiguousarray(single.T)
    for passes in range(1, most_passes + 1):
        beta = _topic_weights(topics, old_topics, _momentum(passes))
        theta = _weights(documents, old_documents, _momentum(passes))
        documents, old_documents = _updated(single, theta, beta, document_prior), documents
        theta = _weights(documents, documents, 0.0)
        topics, old_topics = _updated(by_word, beta.T, theta.T, topic_prior).T.copy(), topics
        if passes % PASSES_PER_CHECK == 0:
            best, before = (
                bound(counts, documents.astype(float), topics.astype(float), priors) / tokens,
                best,
            )
            if abs(best - before) < tolerance * PASSES_PER_CHECK:
                break
    return topics.astype(float), passes


def fit_documents(counts: Matrix, topics: Matrix, prior: float) -> Matrix:
    """Return each document's Dirichlet parameters under fixed topics.

    Each document is updated until its own proportions settle, so no other document affects it.
    """
    beta = _topic_weights(topics, topics, 0.0)
    settled = _uniform_start(counts, len(topics), prior)
    rows, documents, old = np.arange(len(counts)), settled, settled
    for passes in count(1):
        theta = _weights(documents, old, _momentum(passes))
        documents, old = _updated(counts, theta, beta, prior), documents
        if passes % PASSES_PER_CHECK == 0:
            settled[rows] = documents
            moving = np.abs(documents - old).mean(axis=1) > SETTLED_MIX * documents.sum(axis=1)
            if not moving.any() or passes >= MAX_DOCUMENT_PASSES:
                break
            rows, counts = rows[moving], counts[moving]
            documents, old = documents[moving], old[moving]
    return settled


def topic_proportions(counts: Matrix, topics: Matrix, prior: float) -> Matrix:
    """Return each document's expected proportion of each topic, as (documents, topics)."""
    documents = fit_documents(counts, topics, prior)
    return np.asarray(documents / documents.sum(axis=1, keepdims=True))


def bound(counts: Matrix, documents: Matrix, topics: Matrix, priors: tuple[float, float]) -> float:
    """Return LDA's variational lower bound on the log likelihood of the counts."""
    log_theta, log_beta = _expected_log(documents), _expected_log(topics)
    return (
        float(np.sum(counts * np.log(np.exp(log_theta) @ np.exp(log_beta) + TINY)))
        - _divergence(documents, log_theta, priors[0])
        - _divergence(topics, log_beta, priors[1])
    )


def _updated(counts: Matrix, weights: Matrix, others: Matrix, prior: float) -> Matrix:
    """Return the prior plus expected counts, for documents or, transposed, for topics."""
    rates = weights @ others
    rates += TINY
    expected = np.divide(counts, rates, out=rates) @ others.T
    expected *= weights
    expected += prior
    return expected


def _uniform_start(counts: Matrix, topics: int, prior: float) -> Matrix:
    return np.repeat(prior + counts.sum(axis=1, keepdims=True) / topics, topics, axis=1)


def _momentum(passes: int) -> float:
    """Return Nesterov's momentum, which keeps the fixed points and reaches them far sooner."""
    return min(0.95, (passes - 1) / (passes + 2))


def _topic_weights(topics: Matrix, old: Matrix, momentum: float) -> Matrix:
    totals, old_totals = topics.sum(axis=1, keepdims=True), old.sum(axis=1, keepdims=True)
    return _weights(topics, old, momentum) / _weights(totals, old_totals, momentum)


@njit(cache=True, error_model="numpy")
def _weights(new: Matrix, old: Matrix, momentum: float) -> Matrix:
    """Return exp(digamma(x)), for x a step beyond `new` and away from `old`."""
    # Constants of the arrays' own type keep single precision from being widened.
    real: Any = new.dtype.type
    weights = np.empty(new.size, new.dtype)
    flat, old_flat, small = new.ravel(), old.ravel(), 0
    for i in range(len(flat)):
        x = _ahead(flat[i], old_flat[i], momentum, real)
        weights[i] = _exp_digamma_of_large(x, real)
        small |= x < real(4)
    for i in range(len(flat) if small else 0):
        # A step never takes a parameter below half its value.
        if flat[i] < 8:
            x = _ahead(flat[i], old_flat[i], momentum, real)
            if x < 4:
                shift = 1 / x + 1 / (x + 1) + 1 / (x + 2) + 1 / (x + 3)
                weights[i] = _exp_digamma_of_large(x + 4, np.float64) * math.exp(-shift)
    shaped: Matrix = weights.reshape(new.shape)
    return shaped


@njit(cache=True)
def _ahead(new: float, old: float, momentum: float, real: Real) -> float:
    return max(new + real(momentum) * (new - old), real(0.5) * new)


@njit(cache=True, error_model="numpy")
def _exp_digamma_of_large(x: float, real: Real) -> float:
    """Return exp(digamma(x)) by an asymptotic series, which is within 3e-7 from 4 up."""
    y = x - real(0.5)
    r = real(1) / (y * y)
    return y * (real(1) + r * (real(1 / 24) + r * (real(-37 / 5760) + r * real(10313 / 2903040))))


def _expected_log(dirichlets: Matrix) -> Matrix:
    return np.asarray(digamma(dirichlets) - digamma(dirichlets.sum(axis=1, keepdims=True)))


def _divergence(dirichlets: Matrix, expected_log: Matrix, prior: float) -> float:
    """Return the summed Kullback-Leibler divergence of the rows from a symmetric prior."""
    rows, size = dirichlets.shape
    return float(
        np.sum((dirichlets - prior) * expected_log - gammaln(dirichlets))
        + gammaln(dirichlets.sum(axis=1)).sum()
        + rows * (size * gammaln(prior) - gammaln(size * prior))
    )
