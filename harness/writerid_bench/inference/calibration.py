"""Turning any method's scores into probabilities, without changing their order.

This is temperature scaling (Guo et al., 2017) with two more numbers. A power of the gaps suits
scores that are not log odds, such as an SVM's votes. Votes also say little of how close the contest
was, so the temperature falls when the nearest known sample is by the same writer.
"""

import numpy as np

from writerid_bench.arrays import Indices, Matrix
from writerid_bench.stored import Frozen

TOP1_WEIGHT = 10
"""The weight of whether the first candidate is right, beside 1 for the true one's likelihood."""
BOUNDS = [(-10, 10), (0, 5), (-3, 1)]
"""The optimiser's bounds on log(sharpness), agreement and log(power)."""


class Calibration(Frozen):
    """The fitted numbers that turn a method's scores into probabilities.

    `scores` and `similarity` are (samples, writers). The similarity is the highest cosine between
    a sample and each writer's known samples.
    """

    unit: float
    """The typical gap below the best score."""
    sharpness: float
    """The inverse temperature."""
    agreement: float
    """How much the sharpness rises when the nearest known sample is by the best-scoring writer."""
    power: float
    """The exponent of the gaps below the best score."""

    @classmethod
    def fit(cls, scores: Matrix, similarity: Matrix, writers: Indices) -> "Calibration":
        """Fit a calibration by penalised likelihood, on held-out samples and their true writers."""
        from scipy.optimize import minimize
        from scipy.special import logsumexp

        rows, rivals = np.arange(len(writers)), scores.astype(np.float64)
        rivals[rows, writers] = -np.inf
        rival, unit = rivals.argmax(axis=1), float(_gaps(scores).mean()) or 1.0
        best = scores.argmax(axis=1)
        others = np.arange(scores.shape[1]) != best[:, None]

        def calibration_at(point: Matrix) -> Calibration:
            sharpness, _, power = np.exp(point)
            return cls(unit=unit, sharpness=sharpness, agreement=point[1], power=power)

        def loss(point: Matrix) -> float:
            logs = calibration_at(point).log_probabilities(scores, similarity)
            first, rest = logs[rows, best], logsumexp(logs, axis=1, b=others)

            def likelihood(true: Indices) -> float:
                verdicts = np.where(true == best, first, rest)
                return float(np.sum(logs[rows, true] + TOP1_WEIGHT * verdicts)) / (1 + TOP1_WEIGHT)

            # One mistake that was not made, shared among the samples, as in Laplace's rule of
            # succession: n right answers out of n then give about n / (n + 1), not certainty.
            smoothing = likelihood(rival) / len(rows)
            return float(np.square(point[1:]).sum() / 2 - likelihood(writers) - smoothing)

        return calibration_at(minimize(loss, np.zeros(3), method="L-BFGS-B", bounds=BOUNDS).x)

    def log_probabilities(self, scores: Matrix, similarity: Matrix) -> Matrix:
        """Return the log probability of each writer for each sample, as (samples, writers)."""
        sharpness = self.sharpness * np.exp(self.agreement * _similarity_margin(scores, similarity))
        logits = -sharpness[:, None] * (_gaps(scores) / self.unit) ** self.power
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def _gaps(scores: Matrix) -> Matrix:
    return np.asarray(scores.max(axis=1, keepdims=True) - scores.astype(np.float64))


def _similarity_margin(scores: Matrix, similarity: Matrix) -> Matrix:
    """Return how much nearer the best writer's samples are than any other's, from -1 to 1."""
    rows, best, others = np.arange(len(scores)), scores.argmax(axis=1), similarity.copy()
    others[rows, best] = -np.inf
    lead = similarity[rows, best] - others.max(axis=1)
    return np.asarray(np.tanh(lead / similarity.std(axis=1).clip(1e-6)), np.float64)
