"""Choosing the parts of a method's embedding that tell strangers from known writers best.

A part that sees the pen helps where each writer keeps their own. Where many share a kind of pen, it
makes strangers look familiar. So an export compares every choice of parts on its calibration fits.
"""

import math
from collections.abc import Mapping
from itertools import accumulate, combinations
from typing import TYPE_CHECKING

import numpy as np

from writerid_bench.arrays import Matrix, l2_normalise
from writerid_bench.inference.rejection import Choice, Part, Standardisation
from writerid_bench.trials.acceptance import acceptance_scores

if TYPE_CHECKING:
    from writerid_bench.inference.cross_validation import Outcomes

MOST_PARTS = 5
FEWEST_STRANGERS = 20
"""Among fewer writers, a choice could win by making just these strangers score low."""
JUDGED_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)
"""A choice is judged by the mean share of known writers' queries that it names at these rates."""


def choices_of(widths: Mapping[str, int], dimensions: int) -> list[Choice]:
    """Return every way to leave out some of an embedding's parts, given their widths in order.

    There is none if the parts are too many, or are not those of an embedding of this size, as when
    a subclass replaces `embed`.
    """
    if len(widths) > MOST_PARTS or sum(widths.values()) != dimensions:
        return []
    ends = accumulate(widths.values())
    parts = [Part(name, end - widths[name], end) for name, end in zip(widths, ends, strict=True)]
    return [choice for size in range(1, len(parts)) for choice in combinations(parts, size)]


def acceptance_by(choice: Choice, scores: Matrix, embeddings: Matrix, centres: Matrix) -> Matrix:
    """Return the `acceptance_scores` that the chosen parts give."""
    if choice:
        columns = np.concatenate([np.arange(part.start, part.stop) for part in choice])
        embeddings, centres = embeddings[:, columns], l2_normalise(centres[:, columns])
    return acceptance_scores(scores, embeddings, centres)


def best_choice(outcomes: "Outcomes", acceptance: Mapping[Choice, Matrix]) -> Choice:
    """Return the choice whose acceptance scores name the most, if it beats the whole by a margin.

    The margin is the standard error of a share near one half among so many writers.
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
