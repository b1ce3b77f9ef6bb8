"""Scoring the encoder's features by their similarity to the training samples, in closed form.

The classifier learns from single crops and has one direction per writer. A gallery holds whole
samples, and remembers how each writer wrote each word.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from writerid_bench.arrays import rows_by

SHRINKAGE = 0.15
WORD_PRIOR = 20
"""A word seen this often has half of its mean put down to the word rather than to its writers."""
NEIGHBOURS = 3
MAX_PER_WRITER = 200
QUERIES_AT_ONCE = 1024


def fit_gallery(
    features: Tensor, scale: Tensor, writers: Tensor, words: Tensor
) -> dict[str, Tensor]:
    """Build the gallery: a direction for each writer's centre and for each kept sample.

    A sample's products with these directions rank as its whitened cosines would. `scale` weights
    the standardised features.
    """
    mean, scale = features.mean(0), scale / (features.std(0) + 1e-6)
    points = (features - mean) * scale
    hands = points - _means(points, words, WORD_PRIOR)[words]
    centres = _means(hands, writers)

    # The words' effects stay in the residuals, so that whitening turns their directions down.
    residuals = points - centres[writers]
    scatter = residuals.T @ residuals / len(points)
    ridge = SHRINKAGE * scatter.diagonal().mean() + 1e-6
    root = torch.linalg.cholesky((1 - SHRINKAGE) * scatter + ridge * torch.eye(len(scatter)))

    def directions(rows: Tensor) -> Tensor:
        whitened = normalize(torch.linalg.solve_triangular(root, rows.T, upper=False), dim=0)
        duals: Tensor = torch.linalg.solve_triangular(root.T, whitened, upper=True)
        return duals.T

    kept = [_thinned(torch.from_numpy(rows)) for rows in rows_by(writers.numpy())]
    return {
        "mean": mean,
        "scale": scale,
        "centres": directions(centres),
        "samples": directions(hands[torch.cat(kept)]).half(),
        "counts": torch.tensor([len(rows) for rows in kept]),
    }


def blend(logits: Tensor, features: Tensor, gallery: dict[str, Tensor]) -> Tensor:
    """Return scores that are half the classifier's logits and half similarity to the gallery.

    The similarity weighs each writer's centre and nearest samples equally.
    """
    points = (features - gallery["mean"]) * gallery["scale"]
    samples, counts = gallery["samples"].float(), gallery["counts"].tolist()
    nearest = [_nearest(chunk @ samples.T, counts) for chunk in points.split(QUERIES_AT_ONCE)]
    similarity = _standardised(points @ gallery["centres"].T) + _standardised(torch.cat(nearest))
    return _standardised(logits) / 2 + similarity / 4


def _nearest(similarity: Tensor, counts: list[int]) -> Tensor:
    by_writer = similarity.split(counts, dim=1)
    best = [each.topk(min(NEIGHBOURS, each.shape[1])).values.mean(1) for each in by_writer]
    return torch.stack(best, dim=1)


def _means(points: Tensor, groups: Tensor, prior: float = 0) -> Tensor:
    sizes = groups.bincount()
    sums = torch.zeros(len(sizes), points.shape[1]).index_add_(0, groups, points)
    return sums / (sizes[:, None] + prior)


def _thinned(rows: Tensor) -> Tensor:
    return rows[:: -(-len(rows) // MAX_PER_WRITER)]


def _standardised(scores: Tensor) -> Tensor:
    return (scores - scores.mean(1, keepdim=True)) / (scores.std(1, keepdim=True) + 1e-12)
