"""The image stage: a frozen backbone's statistics of each sample."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from writerid_bench.arrays import Arrays, Image
from writerid_bench.imaging.tiling import GRAIN, tiles_of
from writerid_bench.nn.backbone import Backbone, fixed_size
from writerid_bench.nn.pooling import Moments

SOLE_WEIGHTS = "weights"
"""The name of the weights in a model that version 0.1.0 exported."""


def weights_name(backbone: str) -> str:
    """Names a backbone's pretrained file apart from other backbones' in the same method."""
    return f"weights of {backbone}"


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
    **files: Path,
) -> Arrays:
    """Without a file of weights, the backbone's are random, and the same in every worker."""
    weights = files.get(weights_name(backbone)) or files.get(SOLE_WEIGHTS)
    size = fixed_size(backbone)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Backbone(backbone, size or (GRAIN, GRAIN), tuple(stages), weights).eval()
    precision = torch.bfloat16 if bfloat16 else torch.float32
    network.to(precision, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def statistics(image: Image) -> Tensor:
        moments = [Moments(each, channels) for each in network.channels]
        for darkness, ink in tiles_of(image, scale, spread, size):
            maps = network.maps((torch.from_numpy(darkness)[None, None] / 255).to(precision))
            for each, stage in zip(moments, maps, strict=True):
                each.add(stage[0], ink)
        return torch.cat([each.pooled() for each in moments]).half()

    return {label: torch.stack([statistics(image) for image in images]).numpy()}
