"""The encoder's supervised losses."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

SMOOTHING = 0.1
UNSEEN_COUNT = 0.1
TEMPERATURE = 0.1


def text_prior(counts: Tensor, writers: Tensor) -> Tensor:
    """Return each writer's log odds given a sample's word, from (samples, writers) counts.

    A sample does not count for itself, so a word that occurs once says nothing.
    """
    others = counts - one_hot(writers, counts.shape[1])
    return (others.clamp(min=0) + UNSEEN_COUNT).log()


def identification_loss(logits: Tensor, writers: Tensor, prior: Tensor) -> Tensor:
    """Return the cross-entropy of logits adjusted by a prior, with labels smoothed towards it.

    The adjustment is that of Menon et al. (2021).
    """
    target = (1 - SMOOTHING) * one_hot(writers, logits.shape[1]) + SMOOTHING * prior.softmax(1)
    return cross_entropy(logits + prior, target)


def contrastive_loss(embeddings: Tensor, writers: Tensor) -> Tensor:
    """Return the supervised contrastive loss of Khosla et al. (2020).

    Every sample must have another by its writer in the batch.
    """
    itself = torch.eye(len(writers), dtype=torch.bool, device=writers.device)
    directions = normalize(embeddings)
    similarity = (directions @ directions.T / TEMPERATURE).masked_fill(itself, -1e4)
    partners = ((writers[:, None] == writers) & ~itself).float()
    return cross_entropy(similarity, partners / partners.sum(1, keepdim=True))
