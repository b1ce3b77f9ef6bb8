"""Describing samples by the second-order statistics of a backbone, in batches on a GPU."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Image, Matrix
from writerid_bench.nn.backbone import Backbone
from writerid_bench.nn.device import visible_device
from writerid_bench.nn.pooling import Moments

GPU_BATCH_PIXELS, GPU_BATCH_TILES = 2**20, 32
"""A batch of tiles on a GPU stays within both of these limits."""
GPU_SAMPLES = 512
"""A GPU pools this many samples at once."""
CHUNK_PIXELS = 2**26


@torch.no_grad()
def pooled_activations(
    network: Backbone, samples: Iterable[Sequence[Image]], channels: int, *, bfloat16: bool
) -> Matrix:
    """Return a row of `Moments` for each sample, which is given as its tiles from `tiles_of`.

    The network is left on the visible device and in that precision, and is of no other use then.
    """
    device, precision = visible_device(), torch.bfloat16 if bfloat16 else torch.float32
    # Freezing would change how bfloat16 rounds, and with that the answers of exported models.
    (network.eval() if bfloat16 else network.freeze()).to(
        device, precision, memory_format=torch.channels_last
    )  # type: ignore[call-overload]
    on_gpu = device.type == "cuda"
    at_once = GPU_SAMPLES if on_gpu else 1

    def statistics(chunk: Sequence[Sequence[Image]]) -> Tensor:
        moments = [Moments(len(chunk), each, channels, device) for each in network.channels]
        for rows, darkness, inks in _batches(chunk, on_gpu):
            pixels = torch.from_numpy(darkness).to(device, non_blocking=True)
            maps = network((pixels[:, None] / 255).to(precision))
            for each, stage in zip(moments, maps, strict=True):
                each.add(rows, stage[: len(rows)], inks)
        return torch.cat([each.pooled() for each in moments], dim=1)

    # cuDNN would otherwise round float32 to ten bits, and differ from a CPU.
    with torch.backends.cudnn.flags(enabled=torch.backends.cudnn.enabled, allow_tf32=False):
        return torch.cat(list(map(statistics, _chunks(samples, at_once)))).numpy()


def _chunks(samples: Iterable[Sequence[Image]], most: int) -> Iterator[list[Sequence[Image]]]:
    """Group the samples, at most `most` at a time, and fewer if their tiles are large."""
    chunk: list[Sequence[Image]] = []
    pixels = 0
    for tiles in samples:
        chunk.append(tiles)
        pixels += sum(tile.size for tile in tiles)
        if len(chunk) == most or pixels > CHUNK_PIXELS:
            yield chunk
            chunk, pixels = [], 0
    if chunk:
        yield chunk


def _batches(
    tiles_by_sample: Iterable[Iterable[Image]], on_gpu: bool
) -> Iterator[tuple[Sequence[int], Image, Sequence[Image]]]:
    """Yield tiles of one shape: their samples' numbers, their stacked darkness and their ink.

    A CPU takes one tile at a time, so that no sample's rounding depends on another. A GPU takes a
    fixed number of each shape, filled up with blank tiles, because choosing kernels for a new shape
    takes longer than running them.
    """

    def capacity(shape: tuple[int, ...]) -> int:
        fitting = min(GPU_BATCH_PIXELS // (shape[1] * shape[2]), GPU_BATCH_TILES)
        return max(1, fitting) if on_gpu else 1

    def batch(shape: tuple[int, ...]) -> tuple[Sequence[int], Image, Sequence[Image]]:
        samples, tiles = zip(*waiting.pop(shape), strict=True)
        darkness = np.zeros((capacity(shape), *shape[1:]), np.uint8)
        darkness[: len(tiles)] = [tile[0] for tile in tiles]
        return samples, darkness, [tile[1] for tile in tiles]

    waiting: dict[tuple[int, ...], list[tuple[int, Image]]] = defaultdict(list)
    for sample, tiles in enumerate(tiles_by_sample):
        for tile in tiles:
            waiting[tile.shape].append((sample, tile))
            if len(waiting[tile.shape]) == capacity(tile.shape):
                yield batch(tile.shape)
    yield from map(batch, list(waiting))
