"""The probe's image stage, which extracts a frozen backbone's statistics from each sample."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Arrays, Image
from writerid_bench.imaging.tiling import SIDE_MULTIPLE, some_pieces, tiles_of
from writerid_bench.nn.backbone import Backbone, fixed_size, weights_name
from writerid_bench.nn.device import visible_device
from writerid_bench.nn.pooling import Moments

SOLE_WEIGHTS = "weights"
"""The name of the weights in a model that version 0.1.0 exported."""

GPU_BATCH_PIXELS, GPU_BATCH_TILES = 2**20, 32
"""A batch of tiles on a GPU stays within both of these limits."""
GPU_SAMPLES = 512
"""A GPU pools this many samples at once."""
CHUNK_PIXELS = 2**26


@torch.inference_mode()
def describe(
    images: Iterable[Image],
    label: str,
    backbone: str,
    stages: Sequence[int],
    scale: float,
    spread: float | None,
    channels: int,
    bfloat16: bool,
    in_pieces: bool,
    **files: Path,
) -> Arrays:
    """Return a row of pooled activations for each image, under the name `label`.

    With `in_pieces`, a normalised line or page is described by its pieces of writing alone.
    Without a file of weights, the backbone's are random, and the same in every worker.
    """
    weights = files.get(weights_name(backbone)) or files.get(SOLE_WEIGHTS)
    size, device = fixed_size(backbone), visible_device()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = Backbone(
            backbone, size or (SIDE_MULTIPLE, SIDE_MULTIPLE), tuple(stages), weights
        ).eval()
    precision = torch.bfloat16 if bfloat16 else torch.float32
    network.to(device, precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
    on_gpu = device.type == "cuda"
    at_once = GPU_SAMPLES if on_gpu else 1

    def statistics(chunk: Sequence[Image]) -> Tensor:
        moments = [Moments(len(chunk), each, channels, device) for each in network.channels]
        parts = (some_pieces(image) if in_pieces else [image] for image in chunk)
        tiles = (
            (t for part in each for t in tiles_of(part, scale, spread, size)) for each in parts
        )
        for samples, darkness, inks in _batches(tiles, on_gpu):
            pixels = torch.from_numpy(darkness).to(device, non_blocking=True)
            maps = network((pixels[:, None] / 255).to(precision))
            for each, stage in zip(moments, maps, strict=True):
                each.add(samples, stage[: len(samples)], inks)
        return torch.cat([each.pooled() for each in moments], dim=1).half()

    # cuDNN would otherwise round float32 to ten bits, and differ from a CPU.
    with torch.backends.cudnn.flags(enabled=torch.backends.cudnn.enabled, allow_tf32=False):
        return {label: torch.cat(list(map(statistics, _chunks(images, at_once)))).numpy()}


def _chunks(images: Iterable[Image], most: int) -> Iterator[list[Image]]:
    """Group the images, at most `most` at a time, and fewer if they are large."""
    chunk: list[Image] = []
    pixels = 0
    for image in images:
        chunk.append(image)
        pixels += image.size
        if len(chunk) == most or pixels > CHUNK_PIXELS:
            yield chunk
            chunk, pixels = [], 0
    if chunk:
        yield chunk


def _batches(
    tiles_by_sample: Iterable[Iterable[Image]], on_gpu: bool
) -> Iterator[tuple[Sequence[int], Image, Sequence[Image]]]:
    """Yield tiles of one shape: their samples' numbers, their stacked darkness and their ink.

    A CPU takes one tile at a time. A GPU takes a fixed number of each shape, filled up with blank
    tiles, because choosing kernels for a new shape takes longer than running them.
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
