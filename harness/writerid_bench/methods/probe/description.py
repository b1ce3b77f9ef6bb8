"""The probe's image stage, which extracts a frozen backbone's statistics from each sample."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from writerid_bench.arrays import Arrays, Image
from writerid_bench.imaging.tiling import SIDE_MULTIPLE, some_pieces, tiles_of
from writerid_bench.nn.backbone import Backbone, fixed_size, weights_name
from writerid_bench.nn.description import pooled_activations

SOLE_WEIGHTS = "weights"
"""The name of the weights in a model that version 0.1.0 exported."""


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
    size = fixed_size(backbone)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = Backbone(backbone, size or (SIDE_MULTIPLE, SIDE_MULTIPLE), tuple(stages), weights)
    parts = (some_pieces(image) if in_pieces else [image] for image in images)
    tiles = ([t for part in each for t in tiles_of(part, scale, spread, size)] for each in parts)
    pooled = pooled_activations(network, tiles, channels, bfloat16=bfloat16)
    return {label: pooled.astype(np.float16)}
