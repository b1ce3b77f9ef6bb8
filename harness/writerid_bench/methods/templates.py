"""Scoring by the cosine to writers' templates, in closed form.

This is the discriminant for descriptions of thousands of dimensions, and it uses the texts.
Each writer has a template for their hand, and one for each word that they repeated.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from writerid_bench.arrays import (
    Arrays,
    Indices,
    Matrix,
    rows_by,
    slices_of,
    spread_rows,
    unit_rows,
)
from writerid_bench.methods.base import Labelled
from writerid_bench.methods.whitening import fit_whitening, whiten
from writerid_bench.methods.words import word_numbers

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


def fit_templates(train: Labelled, label: str, shrinkage: float, *, standardise: bool) -> Arrays:
    """From the description called `label`."""
    writers, words = train.writers, word_numbers(train.texts)
    points = train.batch.described[label].astype(np.float32)
    points -= (mean := points.mean(axis=0))
    deviations = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
    scale = (deviations + SPREAD_FLOOR * deviations.mean() + 1e-12) ** -float(standardise)
    points *= scale

    residuals = points[some := spread_rows(len(points), MOST_RESIDUALS)]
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
        "templates": unit_rows(whiten(axes, np.vstack(templates))).astype(np.float16),
        "starts": np.cumsum([0, *map(len, templates[:-1])]),
    }


def embedded(model: Arrays, features: Matrix) -> Matrix:
    """Whitened, and of length 1."""
    points = (features - model["mean"]) * model["scale"]
    return unit_rows(whiten(model["axes"].astype(np.float32), points))


def likeness(model: Arrays, features: Matrix) -> Matrix:
    """(samples, writers): the cosine to each writer's nearest template."""
    templates = model["templates"].astype(np.float32)
    chunks = (features[rows] for rows in slices_of(len(features), QUERIES_AT_ONCE))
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
