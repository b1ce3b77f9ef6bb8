"""A nearest-template classifier, which compares whitened features by their cosine.

Each writer has a template for their mean, and one for each word that they wrote repeatedly.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from writerid_bench.arrays import (
    Arrays,
    Indices,
    Mask,
    Matrix,
    batch_slices,
    evenly_spaced_rows,
    l2_normalise,
    rows_by,
)

RANK = 512
"""The most directions that are whitened, so that no matrix of features by features is needed."""

SPREAD_FLOOR = 0.05
"""The fraction of the mean deviation that is added to each, so that dead features stay small."""
WORD_PRIOR = 2
"""If this many other writers also wrote a word, half of its mean is put down to the word."""
WRITER_PRIOR = 12
"""A word's template counts the writer's mean as this many more repetitions."""
WORD_MARGIN = 0.03
"""A word's template must beat the writer's mean by this much, if copies have counted as
repetitions. The best of many such templates would otherwise often win by chance."""
WORD_SHARE = 0.7
"""Where writers have many samples, the nearest word's share of a score. The rest is the mean's."""
COPIES_PER_WRITER = 60
"""This many copies teach the whitening the captures. More cost accuracy on images as scanned."""
MAX_WORDS = 48
MAX_RESIDUALS = 20_000
QUERIES_AT_ONCE = 2048

Shrinkage = Annotated[float, Field(ge=0.001, lt=1)]


def word_ids(texts: Sequence[str]) -> Indices:
    """Return an integer id for each text: the same for a word in any case, and 0 for no text."""
    return np.unique(["", *(text.casefold() for text in texts)], return_inverse=True)[1][1:]


def fit_whitening(residuals: Matrix, shrinkage: float) -> Matrix:
    """Return the (rank, features) axes with which `whiten` whitens the residuals' covariance.

    `shrinkage`, below 1, moves the covariance towards a multiple of the identity.
    """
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
    """Return the points times the inverse root of the shrunk covariance, up to a constant."""
    return np.asarray(points - points @ axes.T @ axes)


def fit_templates(
    features: Matrix,
    writers: Indices,
    texts: Sequence[str],
    shrinkage: float,
    *,
    standardise: bool,
    template_rows: int | None = None,
) -> Arrays:
    """Learn a whitening and each writer's templates, and return them as the model's arrays.

    `features`, `writers` and `texts` each have a row per training sample. `shrinkage` is that of
    `fit_whitening`, and `standardise` first scales each feature by its deviation. Any rows after
    the first `template_rows` shape the whitening, but no template. That is for writers with many
    samples, whose score is then partly by their mean and partly by their nearest word.
    """
    words, points = word_ids(texts), features.astype(np.float32)
    points -= (mean := points.mean(axis=0))
    deviations = np.sqrt(np.einsum("ij,ij->j", points, points) / len(points))
    scale = (deviations + SPREAD_FLOOR * deviations.mean() + 1e-12) ** -float(standardise)
    points *= scale

    residuals = points[some := evenly_spaced_rows(len(points), MAX_RESIDUALS)]
    _subtract_word_means(points, writers, words)
    centres = np.stack([points[own].mean(axis=0) for own in rows_by(writers[:template_rows])])
    # The words' effects stay in the residuals, so that whitening turns their directions down.
    residuals -= centres[writers[some]]
    axes = fit_whitening(residuals, shrinkage)

    repetitions = _repetitions(writers[:template_rows], words[:template_rows])
    templates = [
        [centre, *(_word_template(centre, points[rows]) for rows in repeated)]
        for centre, repeated in zip(centres, repetitions, strict=True)
    ]
    starts = np.cumsum([0, *map(len, templates[:-1])])
    directions = l2_normalise(whiten(axes, np.vstack(templates)))
    if template_rows:
        starts, directions = _blended_with_centres(starts, directions)
    return {
        "mean": mean,
        "scale": scale,
        "axes": axes.astype(np.float16),
        "templates": directions.astype(np.float16),
        "starts": starts,
    }


def wanted_copies(writers: Indices, copies: int, copied: Mask | None = None) -> Indices:
    """Return which copies are fitted to, by their numbers. Each sample has `copies` in a row.

    Where writers have more than COPIES_PER_WRITER samples, only the copies of that many are used.
    `copied` marks the samples that have a copy, if not all do.
    """
    most = COPIES_PER_WRITER * (int(writers.max()) + 1) * copies
    made = np.arange(len(writers) * copies) if copied is None else np.flatnonzero(copied)
    return made[evenly_spaced_rows(len(made), most)]


def fit_with_copies(
    described: Arrays,
    name: str,
    writers: Indices,
    texts: Sequence[str],
    shrinkage: float,
    *,
    standardise: bool,
) -> Arrays:
    """Fit templates to the named features, and to those of their `wanted_copies` if there are any.

    The copies differ from their samples only by the capture, so whitening turns that down.
    If not all are wanted, they serve only the whitening.
    """
    features = described[name]
    if (copies := described.get(f"{name} copies")) is None:
        return fit_templates(features, writers, texts, shrinkage, standardise=standardise)
    wanted = wanted_copies(writers, copies.shape[1], described.get(f"{name} copied"))
    sources, numbers = np.divmod(wanted, copies.shape[1])
    rows = np.r_[: len(features), sources]
    features = np.vstack([features, copies[sources, numbers]])
    labels = writers[rows], [texts[row] for row in rows]
    own = len(writers) if len(sources) < math.prod(copies.shape[:2]) else None
    model = fit_templates(features, *labels, shrinkage, standardise=standardise, template_rows=own)
    if own:
        return model
    margins = np.full(len(model["templates"]), WORD_MARGIN, np.float32)
    margins[model["starts"]] = 0
    return {**model, "margins": margins}


def whitened_embedding(model: Arrays, features: Matrix) -> Matrix:
    """Return the features centred, whitened and L2-normalised by a model from `fit_templates`."""
    points = (features - model["mean"]) * model["scale"]
    return l2_normalise(whiten(model["axes"].astype(np.float32), points))


def embedding_width(model: Arrays) -> int:
    """Return the number of dimensions of a model's `whitened_embedding`."""
    return len(model["mean"])


def template_similarity(model: Arrays, features: Matrix) -> Matrix:
    """Return each sample's cosine to each writer's nearest template, as (samples, writers)."""
    templates, margins = model["templates"].astype(np.float32), model.get("margins", 0)
    chunks = (features[rows] for rows in batch_slices(len(features), QUERIES_AT_ONCE))
    cosines = (whitened_embedding(model, chunk) @ templates.T - margins for chunk in chunks)
    return np.vstack([np.maximum.reduceat(each, model["starts"], axis=1) for each in cosines])


def _subtract_word_means(points: Matrix, writers: Indices, words: Indices) -> None:
    """Subtract each word's mean in place, so that a word does not point to those who wrote it."""
    for rows in rows_by(words)[1:]:
        if others := len(set(writers[rows].tolist())) - 1:
            points[rows] -= others / (others + WORD_PRIOR) * points[rows].mean(axis=0)


def _word_template(centre: Matrix, repetitions: Matrix) -> Matrix:
    total = repetitions.sum(axis=0) + WRITER_PRIOR * centre
    return np.asarray(total / (len(repetitions) + WRITER_PRIOR))


def _blended_with_centres(starts: Indices, directions: Matrix) -> tuple[Indices, Matrix]:
    """Replace each writer's templates, so that a score blends their mean's and nearest word's."""
    writers = np.split(directions, starts[1:])
    blended = [own[0] + WORD_SHARE * (own[1:] - own[0]) if len(own) > 1 else own for own in writers]
    return np.cumsum([0, *map(len, blended[:-1])]), np.vstack(blended)


def _repetitions(writers: Indices, words: Indices) -> list[list[Indices]]:
    """Return, for each writer, the rows of each of the words that they repeated most."""
    found = []
    for own in rows_by(writers):
        written, counts = np.unique(words[own], return_counts=True)
        counts[written == 0] = 0
        most = np.argsort(-counts, kind="stable")[:MAX_WORDS]
        found.append([own[words[own] == word] for word in written[most[counts[most] > 1]]])
    return found
