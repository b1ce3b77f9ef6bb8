"""Second-order pooling: the mean and log-covariance of a backbone's activations around the ink."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from writerid_bench.arrays import Image, Mask

EIGENVALUE_FLOOR = 0.03
"""The fraction of the mean eigenvalue that is added to each one before its logarithm."""
NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


class Moments:
    """Running sums of one stage's activations for several samples, over positions near the ink.

    A stage with more than `groups` channels has them summed into that many for the covariance.
    """

    def __init__(self, samples: int, channels: int, groups: int, device: torch.device) -> None:
        # Adding surplus channels into the others keeps more of a writer than dropping them does.
        self._grouping = one_hot(torch.arange(channels) % min(channels, groups)).float().to(device)
        self._counts = np.zeros(samples, np.float32)
        self._sums = torch.zeros(samples, channels, device=device)
        self._products = torch.zeros(samples, *[min(channels, groups)] * 2, device=device)

    def add(self, samples: Sequence[int], stage: Tensor, inks: Sequence[Image]) -> None:
        """Add the (tiles, rows, columns, channels) activations of tiles to their samples' sums."""
        near = np.stack([_near_ink(ink, *stage.shape[1:3]) for ink in inks])
        if len(near) == 1:
            # Leaving out the blank positions saves a CPU most of the product below.
            inked = torch.from_numpy(np.flatnonzero(near)).to(stage.device)
            activations = stage.flatten(1, 2).index_select(1, inked).float()
        else:
            weights = torch.from_numpy(near).to(stage.device, non_blocking=True)
            activations = (stage * weights[..., None]).flatten(1, 2).float()
        rows = torch.tensor(samples).to(stage.device, non_blocking=True)
        np.add.at(self._counts, np.array(samples), near.sum((1, 2)))
        self._sums.index_add_(0, rows, activations.sum(1))
        grouped = self._grouped(activations)
        self._products.index_add_(0, rows, grouped.mT @ grouped)

    def pooled(self) -> Tensor:
        """Return a row per sample, on the CPU: the means, then the log-covariance's upper half."""
        counts = torch.from_numpy(self._counts).clamp(min=1).to(self._sums.device)[:, None]
        centres = self._grouped(means := self._sums / counts)
        covariance = self._products / counts[:, None] - centres[:, :, None] * centres[:, None]
        # A GPU decomposes small matrices one at a time, and more slowly than a CPU.
        values, vectors = torch.linalg.eigh(covariance.cpu())
        values = values.clamp(min=0)
        floored = values + EIGENVALUE_FLOOR * values.mean(1, keepdim=True) + 1e-6
        logarithm = vectors * floored.log()[:, None] @ vectors.mT
        upper = torch.triu_indices(*logarithm.shape[1:])
        return torch.cat([means.cpu(), logarithm[:, *upper]], dim=1)

    def _grouped(self, activations: Tensor) -> Tensor:
        channels, groups = self._grouping.shape
        return activations if channels == groups else activations @ self._grouping


def _near_ink(ink: Image, rows: int, columns: int) -> Mask:
    """Mark the positions of a stage's grid that hold ink, or lie next to one that does."""
    inked = cv2.resize(ink.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.dilate(inked, NEIGHBOURHOOD) > 0)
