"""Training crops, cut and warped a batch at a time on the device that holds the samples."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from writerid_bench.imaging.warp import SMALLEST_FIELD
from writerid_bench.methods.diffusion_encoder.device import home_of
from writerid_bench.methods.diffusion_encoder.framing import Canvas
from writerid_bench.methods.diffusion_encoder.parameters import EncoderParameters

ANCHORS = 64
TILES_PER_DRAW = 4
JITTER = 8
WARPED_SHARE = 0.5


class Crops:
    """All canvases end to end. An epoch takes each draw once: a word is one, and a line several."""

    def __init__(
        self, canvases: Iterable[Canvas], params: EncoderParameters, seed: int, device: torch.device
    ) -> None:
        self._size, self._device = params.size, device
        rng = np.random.default_rng(seed)
        pixels, boxes, scales, anchors, samples, offset = [], [], [], [], [], 0
        for sample, canvas in enumerate(canvases):
            draws = max(1, int(canvas.inked.size / np.prod(params.size) / TILES_PER_DRAW))
            inked = np.flatnonzero(canvas.inked)
            places = rng.choice(inked if len(inked) else [0], (draws, ANCHORS))
            anchors.append(np.stack(np.unravel_index(places, canvas.ink.shape), axis=-1))
            samples += [sample] * draws
            pixels.append(canvas.ink.ravel())
            boxes.append((offset, *canvas.ink.shape))
            scales.append(canvas.scale)
            offset += canvas.ink.size

        self.samples = np.array(samples)
        """(draws,): the sample that each draw is of."""
        flat = torch.from_numpy(np.concatenate(pixels))
        self._home = home_of(flat, device)
        self._pixels = flat.to(self._home)
        self._boxes = torch.tensor(boxes, device=self._home)[self.samples]
        self._anchors = torch.from_numpy(np.concatenate(anchors)).to(self._home)
        self._scales = torch.tensor(scales, dtype=torch.float32, device=device)[self.samples]
        self._field = None
        if params.warp.alpha:
            # Seed 0 is the test warp's.
            field = torch.from_numpy(params.warp.field(*SMALLEST_FIELD, seed + 1))
            self._field = field.permute(2, 0, 1)[None].to(device)

    def random(self, draws: Tensor) -> Tensor:
        """(draws, 1, height, width) ink from 0 to 1, each around a random inked pixel."""
        draws = draws.to(self._home)
        count, size = len(draws), torch.tensor(self._size, device=self._home)
        anchors = self._anchors[draws, torch.randint(ANCHORS, (count,), device=self._home)]
        room = self._boxes[draws, 1:] - size
        inside = torch.minimum((anchors - size // 2).clamp(min=0), room)
        crops = self._cut(draws, inside + torch.randint_like(inside, -JITTER, JITTER + 1))
        if self._field is not None:
            # The batch is in random order, so its last crops are a random share of it.
            warped = round(count * WARPED_SHARE)
            scales = self._scales[draws[-warped:].to(self._device)]
            crops[-warped:] = warp(crops[-warped:], self._field, scales)
        return crops

    def middle(self, draws: Tensor) -> Tensor:
        """Frames that never change: all of a boxed sample, and the middle of a tiled one."""
        draws = draws.to(self._home)
        size = torch.tensor(self._size, device=self._home)
        return self._cut(draws, (self._boxes[draws, 1:] - size) // 2)

    def _cut(self, draws: Tensor, corners: Tensor) -> Tensor:
        offset, height, width = self._boxes[draws, :, None, None].unbind(1)
        y = corners[:, 0, None, None] + torch.arange(self._size[0], device=self._home)[:, None]
        x = corners[:, 1, None, None] + torch.arange(self._size[1], device=self._home)
        inside = (y >= 0) & (y < height) & ((x >= 0) & (x < width))
        crops = self._pixels.take((offset + y * width + x) * inside) * inside
        return crops.to(self._device)[:, None] / 255


def warp(crops: Tensor, field: Tensor, scales: Tensor) -> Tensor:
    """`Warp.apply` for a batch: each crop moves by its own random window of the field.

    `field` is (1, 2, height, width) in source pixels, of which a crop's pixel is 1 / its scale.
    """
    count, _, height, width = crops.shape
    axes = (torch.arange(side, device=crops.device) for side in (width, height))
    places = torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1).float()
    scales = scales[:, None, None, None]
    corners = torch.rand(count, 1, 1, 2, device=crops.device) * _sides(field)
    shifts = _sample(field, (corners + places / scales).flatten(0, 1)[None], "reflection")
    shifts = shifts[0].permute(1, 2, 0).unflatten(0, (count, height))
    return _sample(crops, places + scales * shifts, "border")


def _sample(images: Tensor, places: Tensor, padding: str) -> Tensor:
    grid = 2 * places / (_sides(images) - 1) - 1
    return grid_sample(images, grid, padding_mode=padding, align_corners=True)


def _sides(images: Tensor) -> Tensor:
    return torch.tensor([images.shape[3], images.shape[2]], device=images.device)
