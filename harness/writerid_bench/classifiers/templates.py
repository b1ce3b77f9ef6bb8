"""Telling which training samples show the same text."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from writerid_bench.arrays import (
    Arrays,
    Indices,
    Matrix,
    batch_slices,
    evenly_spaced_rows,
    l2_normalise,
    rows_by,
)
from writerid_bench.methods.base import Labelled

RANK = 512
"""How many directions. The rest are left alone, so no matrix of features by features is needed."""

SPREAD_FLOOR = 0.05
"""Added to each feature's deviation, as a share of their mean, so that dead ones stay small."""
WORD_PRIOR = 2
"""With this many writers beyond its first, half of a word's mean is put down to the word."""
HAND_PRIOR = 12
"""A word's template counts the writer's centre as this many more repetitions."""
MOST_WORDS = 16
MOST_RESIDUALS = 20_000
QUERIES_AT_ONCE = 2048

Shrinkage = Annotated[float, Field(ge=0.001, lt=1)]


def word_numbers(texts: Sequence[str]) -> Indices:
    """The same number for the same word in any case, and 0 for no text."""
    return np.unique(["", *(text.casefold() for text in texts)], return_inverse=True)[1][1:]


def fit_whitening(residuals: Matrix, shrinkage: float) -> Matrix:
    """(rank, features), for `whiten`. `shrinkage`, below 1, draws the covariance to a sphere."""
    count = len(residuals)
    seeds = residuals[evenly_spaced_rows(count, RANK)]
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


def fit_templates(train: Labelled, label: str, shrinkage: float, *, standardise: bool) -> Arrays:
    """From the description called `label`."""
    writers, words = train.writers, word_numbers(train.texts)
    points = train.batch.described[label].astype(np.float32)
    points -= (mean := points.mean(axis=0))
    deviations = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
    scale = (deviations + SPREAD_FLOOR * deviations.mean() + 1e-12) ** -float(standardise)
    points *= scale

    residuals = points[some := evenly_spaced_rows(len(points), MOST_RESIDUALS)]
    _remove_words(points, writers, words)
    centres = np.stack([points[own].mean(axis=0) for own in rows_by(writers)])
    # The words' effects stay in the residuals, so that whitening turns their directions down.
    residuals -= centres[writers[some]]
    axes = fit_whitening(residuals, shrinkage)

    templates = [
        [centre, *(_word_template(centre, points[rows]) for rows in repeated)]
        for centre, repeated in zip(centres, _repetitions(writers, words), strict=True)
    ]
    return {
        "mean": mean,
        "scale": scale,
        "axes": axes.astype(np.float16),
        "templates": l2_normalise(whiten(axes, np.vstack(templates))).astype(np.float16),
        "starts": np.cumsum([0, *map(len, templates[:-1])]),
    }


def embedded(model: Arrays, features: Matrix) -> Matrix:
    """Whitened, and of length 1."""
    points = (features - model["mean"]) * model["scale"]
    return l2_normalise(whiten(model["axes"].astype(np.float32), points))


def template_similarity(model: Arrays, features: Matrix) -> Matrix:
    """(samples, writers): the cosine to each writer's nearest template."""
    templates = model["templates"].astype(np.float32)
    chunks = (features[rows] for rows in batch_slices(len(features), QUERIES_AT_ONCE))
    cosines = (embedded(model, chunk) @ templates.T for chunk in chunks)
    return np.vstack([np.maximum.reduceat(each, model["starts"], axis=1) for each in cosines])


def _remove_words(points: Matrix, writers: Indices, words: Indices) -> None:
    """In place. Otherwise a word would draw its samples to whoever wrote it in training."""
    for rows in rows_by(words)[1:]:
        if others := len(set(writers[rows].tolist())) - 1:
            points[rows] -= others / (others + WORD_PRIOR) * points[rows].mean(axis=0)


def _word_template(centre: Matrix, repetitions: Matrix) -> Matrix:
    total = repetitions.sum(axis=0) + HAND_PRIOR * centre
    return np.asarray(total / (len(repetitions) + HAND_PRIOR))


def _repetitions(writers: Indices, words: Indices) -> list[list[Indices]]:
    """For each writer, the rows of each of the words that they repeated most."""
    found = []
    for own in rows_by(writers):
        written, counts = np.unique(words[own], return_counts=True)
        counts[written == 0] = 0
        most = np.argsort(-counts, kind="stable")[:MOST_WORDS]
        found.append([own[words[own] == word] for word in written[most[counts[most] > 1]]])
    return found
