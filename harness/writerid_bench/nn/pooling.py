"""Second-order pooling of a stage's activations around the ink."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from writerid_bench.arrays import Image

FLOOR = 0.03
"""Added to each eigenvalue before its logarithm, as a share of their mean."""
AROUND = np.ones((3, 3), np.uint8)


class Moments:
    """Running sums over the places that hold ink or lie next to one that does."""

    def __init__(self, channels: int, most: int) -> None:
        groups = min(channels, most)
        # Adding surplus channels into the others keeps more of a writer than dropping them does.
        self._grouping = one_hot(torch.arange(channels) % groups).float()
        self._count = 0
        self._sums, self._products = torch.zeros(channels), torch.zeros(channels, channels)

    def add(self, stage: Tensor, ink: Image) -> None:
        """A tile's (rows, columns, channels), and its ink in pixels."""
        rows, columns, _ = stage.shape
        inked = cv2.resize(ink.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        near = np.flatnonzero(cv2.dilate(inked, AROUND))
        places = stage.flatten(0, 1).index_select(0, torch.from_numpy(near)).float()
        self._count += len(places)
        self._sums += places.sum(0)
        self._products.addmm_(places.T, places)

    def pooled(self) -> Tensor:
        """Every channel's mean, then the upper triangle of the logarithm of the covariance."""
        count = max(self._count, 1)
        means = self._sums / count
        covariance = self._products / count - means.outer(means)
        values, vectors = torch.linalg.eigh(self._grouping.T @ covariance @ self._grouping)
        values = values.clamp(min=0)
        logarithm = vectors * (values + FLOOR * values.mean() + 1e-6).log() @ vectors.T
        return torch.cat([means, logarithm[*torch.triu_indices(*logarithm.shape)]])
