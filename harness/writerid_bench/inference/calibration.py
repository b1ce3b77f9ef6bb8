"""Turning any method's scores into probabilities, without changing their order.

It is temperature scaling (Guo et al., 2017) with two more numbers. A power of the gaps suits scores
that are not log odds, such as an SVM's votes. Votes also say little of how close the contest was,
so the temperature falls when the nearest known sample is by the same writer.
"""

import numpy as np

from writerid_bench.arrays import Indices, Matrix
from writerid_bench.stored import Frozen

FIRST_PLACE = 10
"""How much more it counts whether the first candidate is right than where the true one comes."""
BOUNDS = [(-10, 10), (0, 5), (-3, 1)]
"""Of the log of the sharpness, the agreement and the log of the power."""


class Calibration(Frozen):
    """Both `scores` and `likeness`, each writer's highest cosine, are (samples, writers)."""

    unit: float
    """The typical gap below the best score."""
    sharpness: float
    agreement: float
    power: float

    @classmethod
    def fit(cls, scores: Matrix, similarity: Matrix, writers: Indices) -> "Calibration":
        """By penalised likelihood, on samples that the scoring model was not trained on."""
        from scipy.optimize import minimize
        from scipy.special import logsumexp

        rows, rivals = np.arange(len(writers)), scores.astype(np.float64)
        rivals[rows, writers] = -np.inf
        rival, unit = rivals.argmax(axis=1), float(_gaps(scores).mean()) or 1.0
        best = scores.argmax(axis=1)
        others = np.arange(scores.shape[1]) != best[:, None]

        def at(point: Matrix) -> Calibration:
            sharpness, _, power = np.exp(point)
            return cls(unit=unit, sharpness=sharpness, agreement=point[1], power=power)

        def loss(point: Matrix) -> float:
            logs = at(point).log_probabilities(scores, similarity)
            first, rest = logs[rows, best], logsumexp(logs, axis=1, b=others)

            def likelihood(true: Indices) -> float:
                verdicts = np.where(true == best, first, rest)
                return float(np.sum(logs[rows, true] + FIRST_PLACE * verdicts)) / (1 + FIRST_PLACE)

            # One mistake that was not made, shared among the samples, as in Laplace's rule of
            # succession: n right answers out of n then give about n / (n + 1), not certainty.
            imagined = likelihood(rival) / len(rows)
            return float(np.square(point[1:]).sum() / 2 - likelihood(writers) - imagined)

        return at(minimize(loss, np.zeros(3), method="L-BFGS-B", bounds=BOUNDS).x)

    def log_probabilities(self, scores: Matrix, similarity: Matrix) -> Matrix:
        sharpness = self.sharpness * np.exp(self.agreement * _support(scores, similarity))
        logits = -sharpness[:, None] * (_gaps(scores) / self.unit) ** self.power
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def _gaps(scores: Matrix) -> Matrix:
    return np.asarray(scores.max(axis=1, keepdims=True) - scores.astype(np.float64))


def _support(scores: Matrix, similarity: Matrix) -> Matrix:
    """From -1 to 1: how much nearer the best writer's samples are than any other's."""
    rows, best, others = np.arange(len(scores)), scores.argmax(axis=1), similarity.copy()
    others[rows, best] = -np.inf
    lead = similarity[rows, best] - others.max(axis=1)
    return np.asarray(np.tanh(lead / similarity.std(axis=1).clip(1e-6)), np.float64)
