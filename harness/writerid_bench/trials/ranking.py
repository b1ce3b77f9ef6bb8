"""Turning a model's scores or embeddings into ranks, average precision and error rates.

This module is in the id of every result, but not in the key of a fit.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, field, replace
from itertools import starmap

import numpy as np

from writerid_bench.arrays import (
    Indices,
    Mask,
    Matrix,
    batch_slices,
    l2_normalise,
    standardise_rows,
    sums_by,
)
from writerid_bench.protocols.fold import Fold
from writerid_bench.trials.likelihood_ratios import LikelihoodRatios, Weights, cllr
from writerid_bench.trials.trial_data import Corpus

PAIRS_AT_ONCE = 8_000_000
EXCLUDED = -2.0
"""The similarity given to a pair from one page. It lies below every cosine."""
THRESHOLDS = 2**20


@dataclass(frozen=True)
class Verification:
    """How well one threshold tells whether two test samples from different pages share a writer."""

    eer: float
    auc: float
    cllr: float | None = None
    """The cost of the likelihood ratios that validation has calibrated, in bits."""


@dataclass(frozen=True)
class Ranking:
    """Each sample's rank and predicted writer."""

    ranks: Indices
    """The true writer's position, from 1."""
    predicted: Indices
    calibration: Matrix = field(default_factory=lambda: np.empty(0))
    """In the validation part of retrieval, the fields of the `LikelihoodRatios` fitted to it."""


@dataclass(frozen=True)
class Named:
    """Each sample's best-scoring writer, and the acceptance score for naming them."""

    predicted: Indices
    acceptance: Matrix


@dataclass(frozen=True)
class Scored:
    """The scores that a result keeps of a test part, with a row per sample."""

    ranking: Ranking
    page_ranks: Indices
    """The rank of each sample's page, from pooling the page's tested samples."""
    precisions: Matrix | None = None
    """Each sample's average precision, in retrieval."""
    verification: Verification | None = None
    named: Named | None = None
    """In an open-set fold, a row for each test sample and then for each test stranger's."""


def rank_validation(outputs: Matrix, corpus: Corpus, fold: Fold) -> Ranking:
    """Rank a fold's validation samples from their scores, or their embeddings in retrieval."""
    writers, pages = corpus.writers[fold.validation], corpus.pages[fold.validation]
    if fold.retrieval:
        return _calibrate(outputs, writers, pages)
    return rank(outputs, writers, np.unique(corpus.writers[fold.train]))


def rank_test(
    outputs: Matrix, corpus: Corpus, fold: Fold, validation: Ranking | None = None
) -> Scored:
    """Rank a fold's test samples and pages from their scores, or their embeddings in retrieval."""
    writers, pages = corpus.writers[fold.test], corpus.pages[fold.test]
    if fold.retrieval:
        line = validation.calibration.tolist() if validation else []
        return retrieve(outputs, writers, pages, LikelihoodRatios(*line) if line else None)
    return identify(outputs, writers, pages, np.unique(corpus.writers[fold.train]))


def rank(scores: Matrix, writers: Indices, columns: Indices) -> Ranking:
    """Rank each row's true writer among the sorted `columns`. Ties count against the model."""
    if not np.isin(writers, columns).all():
        raise ValueError("the fold scores a writer that it does not train on")
    rows, truth = np.arange(len(writers)), np.searchsorted(columns, writers)
    ranks = (require_finite(scores) >= scores[rows, truth][:, None]).sum(axis=1)
    rivals = scores.astype(np.float64)
    rivals[rows, truth] = -np.inf
    return Ranking(ranks, np.where(ranks == 1, writers, columns[rivals.argmax(axis=1)]))


def identify(scores: Matrix, writers: Indices, pages: Indices, columns: Indices) -> Scored:
    """Rank samples and pages. A page sums standardised scores, so that no sample dominates."""
    ranking = rank(scores, writers, columns)
    _, first, page_of = np.unique(pages, return_index=True, return_inverse=True)
    whole = rank(sums_by(page_of, standardise_rows(scores)), writers[first], columns)
    return Scored(ranking, whole.ranks[page_of])


def require_finite(values: Matrix) -> Matrix:
    """Return the values, or raise if any is infinite or not a number."""
    if not np.isfinite(values).all():
        raise FloatingPointError("the method gave scores that are not finite")
    return values


def rank_by_nearest(embeddings: Matrix, writers: Indices, pages: Indices) -> Ranking:
    """Rank writers by the cosine of their nearest sample on another page."""
    return _ranked((cosines for cosines, _ in _comparisons(embeddings, writers, pages)), writers)


def _calibrate(embeddings: Matrix, writers: Indices, pages: Indices) -> Ranking:
    """Rank validation samples as `rank_by_nearest` does, and fit likelihood ratios to the pairs."""
    counts = np.zeros((2, THRESHOLDS + 1), np.int64)

    def noted(cosines: Matrix, genuine: Mask) -> Matrix:
        counts[:] += _pair_histograms(cosines, genuine)
        return cosines

    ranking = _ranked(starmap(noted, _comparisons(embeddings, writers, pages)), writers)
    # Samples of one page are alike, so only pairs of pages count as independent.
    each = np.bincount(writers[np.unique(pages, return_index=True)[1]])
    alike = int(each @ (each - 1)) // 2
    independent = alike, math.comb(int(each.sum()), 2) - alike
    same, different, weights = _weighted_cosines(counts)
    fitted = LikelihoodRatios.fit(same, different, independent, weights)
    return replace(ranking, calibration=np.array(astuple(fitted)))


def retrieve(
    embeddings: Matrix, writers: Indices, pages: Indices, ratios: LikelihoodRatios | None = None
) -> Scored:
    """Score each sample as a query against all samples on other pages."""
    precisions: list[float] = []
    counts = np.zeros((2, THRESHOLDS + 1), np.int64)

    def noted(cosines: Matrix, genuine: Mask) -> Matrix:
        precisions.extend(map(_average_precision, cosines, genuine))
        counts[:] += _pair_histograms(cosines, genuine)
        return cosines

    ranking = _ranked(starmap(noted, _comparisons(embeddings, writers, pages)), writers)

    ids, first, page_of = np.unique(pages, return_index=True, return_inverse=True)
    whole = rank_by_nearest(sums_by(page_of, l2_normalise(embeddings)), writers[first], ids)
    verification = _verification(counts)
    if ratios:
        same, different, weights = _weighted_cosines(counts)
        cost = cllr(ratios.log_ratios(same), ratios.log_ratios(different), weights)
        verification = replace(verification, cllr=cost)
    return Scored(ranking, whole.ranks[page_of], np.array(precisions), verification)


def _ranked(comparisons: Iterable[Matrix], writers: Indices) -> Ranking:
    order = np.argsort(writers, kind="stable")
    names, starts = np.unique(writers[order], return_index=True)
    nearest = [np.maximum.reduceat(cosines[:, order], starts, axis=1) for cosines in comparisons]
    return rank(np.vstack(nearest), writers, names)


def _comparisons(
    embeddings: Matrix, writers: Indices, pages: Indices
) -> Iterator[tuple[Matrix, Mask]]:
    """Yield, for a batch of samples at a time, their cosines with all and the true matches."""
    directions = l2_normalise(require_finite(embeddings)).astype(np.float32)
    step = max(1, PAIRS_AT_ONCE // len(directions))
    for rows in batch_slices(len(directions), step):
        cosines = (directions[rows] @ directions.T).clip(-1, 1)
        same_page = pages[rows, None] == pages
        cosines[same_page] = EXCLUDED
        yield cosines, (writers[rows, None] == writers) & ~same_page


def _average_precision(cosines: Matrix, genuine: Mask) -> float:
    """A match comes after any other writer's sample that it ties with."""
    matches, others = np.sort(cosines[genuine])[::-1], np.sort(cosines[~genuine])
    found = np.arange(1, len(matches) + 1)
    return float(np.mean(found / (found + len(others) - np.searchsorted(others, matches))))


def verification_of(same: Matrix, different: Matrix) -> Verification:
    """Return the EER and AUC of the cosines of pairs by one writer and of pairs by two."""
    return _verification(_histograms(same.clip(-1, 1), different.clip(-1, 1)))


def _pair_histograms(cosines: Matrix, genuine: Mask) -> Indices:
    return _histograms(cosines[genuine], cosines[~genuine & (cosines > EXCLUDED)])


def _weighted_cosines(counts: Indices) -> tuple[Matrix, Matrix, Weights]:
    """Return the true and the false pairs' distinct cosines in histograms, and their counts."""
    false, true = map(np.flatnonzero, counts)
    weights = counts[1, true].astype(np.float64), counts[0, false].astype(np.float64)
    return true * (2 / THRESHOLDS) - 1, false * (2 / THRESHOLDS) - 1, weights


def _histograms(same: Matrix, different: Matrix) -> Indices:
    """Count the cosines of the false pairs, and then the true ones, as (2, THRESHOLDS + 1)."""
    bins = (((each + 1) * (THRESHOLDS / 2)).round().astype(np.int64) for each in (different, same))
    return np.stack([np.bincount(each, minlength=THRESHOLDS + 1) for each in bins])


def _verification(counts: Indices) -> Verification:
    """Compute EER and AUC from the histograms of the false and the true pairs' cosines."""
    accepted = np.pad(counts[:, ::-1].cumsum(axis=1), [(0, 0), (1, 0)])
    false, true = accepted / accepted[:, -1:]
    equal_error = np.interp(1, false + true, false)
    return Verification(eer=float(equal_error), auc=float(np.trapezoid(true, false)))
