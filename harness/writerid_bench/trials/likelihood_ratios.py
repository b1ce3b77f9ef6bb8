"""Turning the cosine of two samples into a likelihood ratio, and Cllr, which scores such ratios.

A ratio says how much likelier the cosine is if one person wrote both than if two people did.
"""

import math
from dataclasses import dataclass

import numpy as np

from writerid_bench.arrays import Matrix

Weights = tuple[Matrix | None, Matrix | None]
"""How many pairs each value stands for: of those by one writer, and of those by two."""


@dataclass(frozen=True)
class LikelihoodRatios:
    """A rising line from a cosine to the natural log of its likelihood ratio, within bounds."""

    slope: float
    offset: float
    lowest: float
    highest: float

    @classmethod
    def fit(
        cls,
        same: Matrix,
        different: Matrix,
        independent: tuple[int, int],
        weights: Weights = (None, None),
    ) -> "LikelihoodRatios":
        """Fit the line by logistic regression on held-out pairs' cosines, with even prior odds.

        `independent` counts the independent pairs by one writer and by two. So many pairs by two
        writers cannot support a ratio above their number plus 1, and likewise below.
        """
        from scipy.optimize import minimize

        # As in Platt scaling, one imagined mistake of each kind keeps the slope finite.
        doubt = 1 / (sum(independent) + 2)
        centre = (np.average(same, 0, weights[0]) + np.average(different, 0, weights[1])) / 2
        unit = float(np.ptp(np.concatenate([same, different]))) or 1.0
        one, two = ((each.astype(np.float64) - centre) / unit for each in (same, different))

        def loss(line: Matrix) -> float:
            ones, twos = line[0] * one + line[1], line[0] * two + line[1]
            return (1 - doubt) * cllr(ones, twos, weights) + doubt * cllr(-ones, -twos, weights)

        slope, offset = minimize(loss, np.zeros(2), bounds=[(0, None), (None, None)], tol=1e-12).x
        bounds = -math.log1p(independent[0]), math.log1p(independent[1])
        return cls(float(slope / unit), float(offset - slope * centre / unit), *bounds)

    def log_ratios(self, cosines: Matrix) -> Matrix:
        """Return the natural log of each cosine's likelihood ratio."""
        return np.asarray(np.clip(self.slope * cosines + self.offset, self.lowest, self.highest))


def cllr(same: Matrix, different: Matrix, weights: Weights = (None, None)) -> float:
    """Return the cost of natural log likelihood ratios in bits (Brümmer and du Preez, 2006).

    Perfect ratios cost 0, a ratio of 1 for every pair costs 1, and misleading ones cost more.
    """
    missed = np.average(np.logaddexp(0, -same), weights=weights[0])
    matched = np.average(np.logaddexp(0, different), weights=weights[1])
    return float(missed + matched) / (2 * math.log(2))
