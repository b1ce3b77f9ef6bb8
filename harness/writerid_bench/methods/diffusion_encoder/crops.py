"""Training crops, cut and warped a batch at a time on the device that holds the samples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.ink import centred, cut_to_ink
from writerid_bench.imaging.warp import SMALLEST_FIELD
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.nn.device import DeviceTensor

MARGIN = 4
OVERHANG = 0.125
"""The share of a tile by which a sample may stick out before it gets another."""

ANCHORS = 64
TILES_PER_DRAW = 6
JITTER = 8
CHANGED_SHARE = 0.5
WARP_ROOM = 4


@dataclass(frozen=True)
class Canvas:
    """A sample cut to its ink and padded to at least one frame."""

    ink: Image
    """0 is white paper, and 255 black ink."""
    inked: Mask
    scale: float
    """Its pixels per pixel of the source."""

    def tiles(self, size: tuple[int, int]) -> list[tuple[Image, int]]:
        """Frames that cover the ink, each with how much of it they hold."""
        (height, width), (tops, lefts) = size, map(_starts, self.ink.shape, size)
        windows = [np.s_[top : top + height, left : left + width] for top in tops for left in lefts]
        tiles = [(self.ink[window], np.count_nonzero(self.inked[window])) for window in windows]
        return [(tile, int(amount)) for tile, amount in tiles if amount] or [(tiles[0][0], 1)]


def canvas_of(image: Image, params: EncoderParameters) -> Canvas:
    image, inked = cut_to_ink(image, MARGIN)
    binary = 255 * inked.view(np.uint8)
    ink = binary if params.ink == "binary" else 255 - image
    layers = np.dstack([ink, binary])

    height, width = ink.shape
    fitted = min(params.height / height, params.width / width)
    scale = fitted if params.framing == "box" else params.scale
    if scale != 1:
        height, width = max(1, round(height * scale)), max(1, round(width * scale))
        layers = np.asarray(cv2.resize(layers, (width, height), interpolation=cv2.INTER_AREA))
    ink, binary = (centred(layers[..., each], *params.size) for each in range(2))
    return Canvas(ink, binary > 0, scale)


def _starts(length: int, side: int) -> list[int]:
    count = math.ceil(length / side - OVERHANG)
    if count == 1:
        return [(length - side) // 2]
    return [(length - side) * each // (count - 1) for each in range(count)]


class Crops:
    """All canvases end to end. An epoch takes each draw once: a word is one, and a line several.

    Crops are (draws, 1, height, width), with ink from 0 to 1.
    """

    def __init__(
        self, images: Iterable[Image], params: EncoderParameters, seed: int, device: torch.device
    ) -> None:
        self._size, self._zoom, self._device = params.size, params.zoom, device
        axes = (torch.arange(side, device=device) - (side - 1) / 2 for side in params.size[::-1])
        self._offsets = torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1)
        rng = np.random.default_rng(seed)
        pixels, boxes, scales, anchors, samples, offset = [], [], [], [], [], 0
        for sample, image in enumerate(images):
            canvas = canvas_of(image, params)
            draws = max(1, canvas.ink.size // (TILES_PER_DRAW * params.height * params.width))
            samples += [sample] * draws
            anchors.append(_anchors(canvas, draws, rng))
            pixels.append(canvas.ink.ravel())
            boxes.append((offset, *canvas.ink.shape))
            scales.append(canvas.scale)
            offset += canvas.ink.size

        self.samples = np.array(samples)
        """(draws,): the sample that each draw is of."""
        self._pixels = DeviceTensor(torch.from_numpy(np.concatenate(pixels)), device)
        self._anchors = torch.from_numpy(np.concatenate(anchors))
        self._boxes = torch.tensor(boxes)[self.samples]
        self._scales = torch.tensor(scales)[self.samples]
        self._field = None
        if params.warp.alpha:
            # Seed 0 is the test warp's.
            field = torch.from_numpy(params.warp.field(*SMALLEST_FIELD, seed + 1))
            self._field = field.permute(2, 0, 1)[None].to(device)

    def random(self, draws: Tensor) -> Tensor:
        """Each around a random inked pixel, and perhaps zoomed or warped."""
        count, size = len(draws), torch.tensor(self._size)
        anchors = self._anchors[draws, torch.randint(ANCHORS, (count,))]
        inside = torch.minimum((anchors - size // 2).clamp(min=0), self._boxes[draws, 1:] - size)
        corners = inside + torch.randint_like(inside, -JITTER, JITTER + 1)
        border = (size * (self._zoom - 1) / 2).ceil().long() + WARP_ROOM
        windows = self._cut(draws, corners - border, size + 2 * border)

        zooms = self._zoom ** ((2 * torch.rand(count) - 1) * (torch.rand(count) < CHANGED_SHARE))
        middle = (_sides(windows) - 1) / 2
        places = middle + self._offsets / zooms.to(self._device).view(-1, 1, 1, 1)
        if self._field is not None:
            # The batch is in random order, so its last crops are a random share of it.
            warped = np.s_[-round(count * CHANGED_SHARE) :]
            scales = self._scales[draws[warped]].to(self._device)
            places[warped] += shifts(places[warped], self._field, scales)
        return sample(windows, places, "border")

    def middle(self, draws: Tensor) -> Tensor:
        """Frames that never change: all of a boxed sample, and the middle of a tiled one."""
        size = torch.tensor(self._size)
        return self._cut(draws, (self._boxes[draws, 1:] - size) // 2, size)

    def _cut(self, draws: Tensor, corners: Tensor, size: Tensor) -> Tensor:
        home = self._pixels.home
        places = torch.cat([self._boxes[draws], corners], dim=1).to(home)
        offset, height, width, top, left = places[..., None, None, None].unbind(1)
        y = top + torch.arange(int(size[0]), device=home)[:, None]
        x = left + torch.arange(int(size[1]), device=home)
        inside = (y >= 0) & (y < height) & ((x >= 0) & (x < width))
        return self._pixels[(offset + y * width + x) * inside] * inside.to(self._device) / 255


def _anchors(canvas: Canvas, draws: int, rng: np.random.Generator) -> Indices:
    """(draws, ANCHORS, 2): the row and column of random inked pixels."""
    inked = np.flatnonzero(canvas.inked)
    places = rng.choice(inked if len(inked) else [0], (draws, ANCHORS))
    return np.stack(np.unravel_index(places, canvas.ink.shape), axis=-1)


def shifts(places: Tensor, field: Tensor, scales: Tensor) -> Tensor:
    """How far `Warp.apply` would move each place, with a random window of the field for each crop.

    `places` is (crops, height, width, 2), as x and y. `field` is (1, 2, height, width) in source
    pixels, of which a crop's pixel is 1 / its scale.
    """
    scales = scales.view(-1, 1, 1, 1)
    corners = torch.rand(len(places), 1, 1, 2, device=places.device) * _sides(field)
    moved = sample(field, (corners + places / scales).flatten(0, 1)[None], "reflection")
    return scales * moved[0].permute(1, 2, 0).reshape(places.shape)


def sample(images: Tensor, places: Tensor, padding: str) -> Tensor:
    grid = 2 * places / (_sides(images) - 1) - 1
    return grid_sample(images, grid, padding_mode=padding, align_corners=True)


def _sides(images: Tensor) -> Tensor:
    return torch.tensor([images.shape[3], images.shape[2]], device=images.device)
