"""Choosing the parts of a method's embedding that tell strangers from known writers best.

A part that sees the pen helps where each writer keeps their own. Where many share a kind of pen, it
makes strangers look familiar. So an export compares every choice of parts on its calibration fits.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from writerid_bench.arrays import Matrix, l2_normalise
from writerid_bench.inference.rejection import Standardisation
from writerid_bench.trials.acceptance import acceptance_scores

if TYPE_CHECKING:
    from writerid_bench.inference.cross_validation import Outcomes

type Choice = tuple[str, ...]
"""The names of some parts. The empty choice stands for the whole embedding."""

MOST_PARTS = 5
FEWEST_STRANGERS = 20
"""Among fewer writers, a choice could win by making just these strangers score low."""
JUDGED_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)
"""A choice is judged by the mean share of known writers' queries that it names at these rates."""


def choices_of(widths: Mapping[str, int]) -> list[Choice]:
    """Return every way to leave out some of these parts. Too many parts have none."""
    sizes = range(1, len(widths) if len(widths) <= MOST_PARTS else 0)
    return [choice for size in sizes for choice in combinations(widths, size)]


def acceptance_by(
    choice: Sequence[str],
    widths: Mapping[str, int],
    scores: Matrix,
    embeddings: Matrix,
    centres: Matrix,
) -> Matrix:
    """Return the `acceptance_scores` of the chosen parts, given all the parts' widths in order."""
    if choice:
        columns = np.repeat([name in choice for name in widths], list(widths.values()))
        embeddings, centres = embeddings[:, columns], l2_normalise(centres[:, columns])
    return acceptance_scores(scores, embeddings, centres)


def best_choice(outcomes: "Outcomes", acceptance: Mapping[Choice, Matrix]) -> Choice:
    """Return the choice whose acceptance scores name the most, if it beats the whole by a margin.

    The margin is the largest standard error that a share of so many writers can have.
    """
    strangers = outcomes.strangers
    if (writers := len(np.unique(outcomes.writers[strangers]))) < FEWEST_STRANGERS:
        return ()
    known = ~strangers & outcomes.covered
    right = outcomes.scores.argmax(axis=1)[known] == outcomes.writers[known]

    def named(scores: Matrix) -> float:
        standardisation = Standardisation.fit(scores[strangers], outcomes.amounts[strangers])
        scores = standardisation.apply(scores, outcomes.amounts)
        thresholds = np.quantile(scores[strangers], np.subtract(1, JUDGED_RATES))
        return float(np.mean(right & (scores[known] > thresholds[:, None])))

    shares = {choice: named(scores) for choice, scores in acceptance.items()}
    shares = {(): named(outcomes.acceptance) + 0.5 / math.sqrt(writers), **shares}
    return max(shares, key=shares.__getitem__)
