"""Scoring by the gallery that encoder models of version 0.1.0 hold in place of templates.

It has a direction for each writer's centre and for each kept training sample. A sample's products
with these rank as its whitened cosines would.
"""

import torch
from torch import Tensor

NEIGHBOURS = 3
QUERIES_AT_ONCE = 1024


def centre_products(features: Tensor, gallery: dict[str, Tensor]) -> Tensor:
    """Return the (samples, writers) products of features with the writers' centres."""
    return (features - gallery["mean"]) * gallery["scale"] @ gallery["centres"].T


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


def _standardised(scores: Tensor) -> Tensor:
    return (scores - scores.mean(1, keepdim=True)) / (scores.std(1, keepdim=True) + 1e-12)
