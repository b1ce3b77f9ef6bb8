"""Applying an encoder to whole samples."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Image
from writerid_bench.features.extraction import root_frequencies
from writerid_bench.methods.base import Batch
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.framing import canvas_of
from writerid_bench.methods.diffusion_encoder.parameters import EncoderParameters

TILES_AT_ONCE = {"cpu": 32, "cuda": 512}


def histograms_of(batch: Batch, params: EncoderParameters) -> Tensor:
    if not params.handcrafted:
        return torch.zeros(len(batch), 0)
    return torch.from_numpy(root_frequencies(batch.described, params.handcrafted))


@torch.no_grad()
def describe(encoder: Encoder, batch: Batch, params: EncoderParameters) -> tuple[Tensor, Tensor]:
    """Each sample's logits, and the features under them: its tiles' mean, weighted by their ink."""
    encoder.eval()
    device = encoder.classify.weight.device
    pooled = torch.zeros(len(batch), encoder.pooled_size)
    tiles = _tiles(batch, params)
    while chunk := list(islice(tiles, TILES_AT_ONCE[device.type])):
        samples, ink, shares = zip(*chunk, strict=True)
        statistics = encoder.pool(torch.from_numpy(np.stack(ink)).to(device)[:, None] / 255).cpu()
        pooled.index_add_(0, torch.tensor(samples), statistics * torch.tensor(shares)[:, None])
    histograms = histograms_of(batch, params)
    logits = encoder.classify(encoder.embed(pooled.to(device), histograms.to(device)))
    return logits.cpu(), torch.cat([pooled, histograms], dim=1)


def _tiles(
    images: Iterable[Image], params: EncoderParameters
) -> Iterator[tuple[int, Image, float]]:
    for sample, image in enumerate(images):
        tiles = canvas_of(image, params).tiles(params.size)
        total = sum(amount for _, amount in tiles)
        yield from ((sample, tile, amount / total) for tile, amount in tiles)
