"""Turning strangers down: thresholds for each rate of accepted strangers, and the odds of one.

Strangers' acceptance scores depend on how much writing an image holds. So a score is first
standardised by the mean and the deviation of the strangers with that amount.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.polynomial.polynomial import polyvander

from writerid_bench.arrays import Indices, Mask, Matrix
from writerid_bench.inference.screening import UNLIKE_AMOUNTS
from writerid_bench.inference.variants import Kind
from writerid_bench.stored import Frozen

if TYPE_CHECKING:
    from writerid_bench.inference.cross_validation import Outcomes

DEFAULT_RATE = 0.05
RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
"""The rates of accepted strangers whose thresholds are stored. Others are interpolated."""
LEAST_ODDS = 1 / 9
"""An image that is less likely than this to be a known writer's is named at no rate. That turns
down many strangers where they are easy to tell, and at most a ninth as many known writers."""
PRIOR_RATIO, PRIOR_WRITERS = 2, 4
"""Few strangers cannot show how much strangers differ. So the variance between them is averaged
with this multiple of the variance within one, which counts as so many more writers."""
USUAL_SKEW, PRIOR_IN_TAIL = 0.6, 5
"""Some strangers write like a known writer, which skews the scores by about this much. A shorter
tail is half believed once so many independent scores are expected beyond the threshold."""
KINDS_BY_SIZE: list[list[Kind]] = [
    ["less writing"],
    ["as scanned", "other captures"],
    ["more writing"],
]
"""The kinds of query that share a threshold, which must hold for each that is not too rare."""
FEWEST_OF_A_KIND = 20
MAX_LOG_ODDS = 10
"""No calibration supports more certainty, and the candidates' scores keep their proportions."""


class Part(NamedTuple):
    """A named range of an embedding's columns."""

    name: str
    start: int
    stop: int


Choice = tuple[Part, ...]
"""Some parts of an embedding. The empty choice stands for the whole of it."""


class Standardisation(Frozen):
    """The mean and the deviation of strangers' acceptance scores, by the amount of writing."""

    amounts: tuple[float, float]
    """The range of amounts that was measured. Others count as the nearer end."""
    mean: list[float]
    log_deviation: list[float]
    """These two are the coefficients of parabolas in the log of the amount."""

    @classmethod
    def fit(cls, acceptance: Matrix, amounts: Matrix) -> Self:
        """Fit the parabolas to strangers' acceptance scores."""
        low, high = np.quantile(amounts, [0.01, 0.99]).tolist()
        terms = _powers(amounts, (low, high))
        mean = _regress(terms, acceptance)
        errors = np.abs(acceptance - terms @ mean)
        log_deviation = _regress(terms, np.log(errors + errors.mean() + 1e-9))
        log_deviation[0] += (
            math.log(np.mean((errors / np.exp(terms @ log_deviation)) ** 2) or 1) / 2
        )
        return cls(amounts=(low, high), mean=list(mean), log_deviation=list(log_deviation))

    def apply(self, acceptance: Matrix, amounts: Matrix) -> Matrix:
        """Return by how many deviations each score exceeds the mean of strangers."""
        terms = _powers(amounts, self.amounts)
        return np.asarray((acceptance - terms @ self.mean) / np.exp(terms @ self.log_deviation))

    def covers(self, amounts: Matrix) -> Mask:
        """Return which amounts of writing are near enough to those that were measured."""
        nearest = np.clip(amounts, *self.amounts)
        return np.asarray(np.abs(np.log(amounts / nearest)) <= UNLIKE_AMOUNTS)

    def terms(self, acceptance: Matrix, amounts: Matrix) -> Matrix:
        """Return the four terms of a line in the standardised score that varies with the amount."""
        line = _powers(amounts, self.amounts)[:, :2]
        return np.hstack([line, line * self.apply(acceptance, amounts)[:, None]])


class Rejection(Frozen):
    """The fitted numbers that decide whether an image is by any of a model's writers."""

    parts: Choice = ()
    """The parts of the embedding that the acceptance score comes from, unless all are used."""
    standardisation: Standardisation
    odds: list[float]
    """The weights of `Standardisation.terms` in the log odds of a known writer."""
    least_odds: float
    """It is 0 if the known writers' queries shared pages with training, which biases the odds."""
    amounts: list[float]
    """Rising amounts of writing: the samples' median, and those of any cut or joined variants."""
    thresholds: dict[float, list[float]]
    """For each rate of accepted strangers, the standardised score to exceed at each amount."""
    lowest_measured_rate: float
    """Lower rates rest on a normal tail, since there were too few strangers to count them."""

    @classmethod
    def fit(
        cls, outcomes: "Outcomes", gallery: float, other_pages: bool, parts: Choice = ()
    ) -> Self:
        """Fit to the outcomes of fits that knew the fraction `gallery` of the final writers."""
        strangers = outcomes.take(outcomes.strangers)
        standardisation = Standardisation.fit(strangers.acceptance, strangers.amounts)
        scores = standardisation.apply(strangers.acceptance, strangers.amounts)

        def threshold(rate: float, kinds: Sequence[Kind]) -> float:
            # Each further known writer is one more chance for a stranger to resemble someone.
            rate = 1 - (1 - rate) ** gallery
            groups = (strangers.kinds == kind for kind in kinds)
            large = [np.s_[:], *(each for each in groups if each.sum() >= FEWEST_OF_A_KIND)]
            return max(_threshold(scores[each], strangers.writers[each], rate) for each in large)

        sizes = sorted(
            (float(np.median(amounts)), kinds)
            for kinds in KINDS_BY_SIZE
            if len(amounts := strangers.amounts[np.isin(strangers.kinds, kinds)])
        )
        thresholds = {rate: [threshold(rate, kinds) for _, kinds in sizes] for rate in RATES}
        used = outcomes.take(outcomes.strangers | outcomes.covered)
        terms = standardisation.terms(used.acceptance, used.amounts)
        # The odds are fitted to strangers as far spread as the threshold allows new ones to be.
        seen = max(1.0, float(np.quantile(scores, 1 - DEFAULT_RATE)))
        terms[used.strangers, 2:] *= max(1, threshold(DEFAULT_RATE, ()) / seen)
        return cls(
            parts=parts,
            standardisation=standardisation,
            odds=list(_logistic_regression(terms, ~used.strangers)),
            least_odds=LEAST_ODDS * other_pages,
            amounts=[amount for amount, _ in sizes],
            thresholds=thresholds,
            lowest_measured_rate=1 / (effective_count(scores, strangers.writers) + 1),
        )

    def chance_known(self, acceptance: Matrix, amounts: Matrix) -> Matrix:
        """Return the probability that a known writer wrote each image, from even prior odds."""
        log_odds = self.standardisation.terms(acceptance, amounts) @ self.odds
        return np.asarray(1 / (1 + np.exp(-log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))))

    def accepts(self, acceptance: Matrix, amounts: Matrix, rate: float) -> Mask:
        """Return which images are named, if at most `rate` of strangers may be."""
        rates, thresholds = zip(*sorted(self.thresholds.items()), strict=True)
        at_rate = [
            np.interp(math.log(rate), np.log(rates), each) for each in np.transpose(thresholds)
        ]
        threshold = np.interp(np.log(amounts), np.log(self.amounts), at_rate)
        known = self.chance_known(acceptance, amounts)
        likely = known >= self.least_odds * (1 - known)
        return np.asarray(likely & (self.standardisation.apply(acceptance, amounts) > threshold))


def effective_count(values: Matrix, writers: Indices) -> float:
    """Return how many independent values these are worth, since one writer's are alike (Kish)."""
    between, within = _variances(values, writers)
    sizes = np.bincount(writers)
    return float(
        len(values) / (1 + (sizes @ sizes / len(values) - 1) * between / (between + within))
    )


def _variances(values: Matrix, writers: Indices) -> tuple[float, float]:
    """Return the variance of the values between writers, and that within a writer."""
    _, numbers, sizes = np.unique(writers, return_inverse=True, return_counts=True)
    residuals = values - (np.bincount(numbers, values) / sizes)[numbers]
    within = float(residuals @ residuals) / max(1, len(values) - len(sizes)) + 1e-12
    seen = len(sizes) * max(0, float(values.var()) - within)
    return (seen + PRIOR_WRITERS * PRIOR_RATIO * within) / (len(sizes) - 1 + PRIOR_WRITERS), within


def _threshold(scores: Matrix, writers: Indices, rate: float) -> float:
    """Return the score that `rate` of new strangers exceed, given these strangers' scores.

    It is Student's prediction limit, moved by as much as their tail is longer than a normal one.
    Few strangers seldom show how long it is, so it then counts as at least the usual length.
    """
    from scipy.special import ndtri, stdtrit

    count, deviation = len(np.unique(writers)), math.sqrt(sum(_variances(scores, writers)))
    limit = stdtrit(max(1, count - 1), 1 - rate) * math.sqrt(1 + 1 / count) * deviation
    normal, in_tail = ndtri(1 - rate), rate * effective_count(scores, writers)
    seen = np.quantile(scores, 1 - rate) - scores.mean() - normal * deviation
    # This is the first term of the Cornish-Fisher expansion.
    usual = USUAL_SKEW * max(0, normal**2 - 1) / 6 * deviation
    excess = np.average([seen, max(seen, usual)], weights=[in_tail**2, PRIOR_IN_TAIL**2])
    return float(scores.mean() + limit + excess)


def _powers(amounts: Matrix, limits: tuple[float, float]) -> Matrix:
    """Return the powers 0 to 2 of the log of each amount, centred within the limits."""
    logs = np.log(np.clip(amounts, *limits)) - np.log(limits).mean()
    return np.asarray(polyvander(logs / 2, 2))


def _regress(terms: Matrix, values: Matrix) -> Matrix:
    """Return least-squares coefficients, with a ridge that keeps the curve of few values flat."""
    return np.linalg.solve(terms.T @ terms + np.diag([0, 1, 1]), terms.T @ values)


def _logistic_regression(terms: Matrix, known: Mask) -> Matrix:
    """Return the terms' weights in the log odds of `known`, with both classes weighted alike."""
    from scipy.optimize import minimize

    signs, shares = np.where(known, 1, -1), 0.5 / np.where(known, known.sum(), (~known).sum())

    def loss(weights: Matrix) -> float:
        # The penalty keeps the slope finite where the classes do not overlap.
        penalty = weights[1:] @ weights[1:] / (2 * len(terms))
        return float(shares @ np.logaddexp(0, -signs * (terms @ weights)) + penalty)

    return np.asarray(minimize(loss, np.zeros(terms.shape[1])).x)
