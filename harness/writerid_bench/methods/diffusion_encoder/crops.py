"""The encoder's training crops, which are cut, zoomed and warped in batches on the device."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from writerid_bench.arrays import Image, Indices, Mask
from writerid_bench.imaging.ink import centred, crop_to_ink
from writerid_bench.imaging.warp import SMALLEST_FIELD
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.nn.device import DeviceTensor

MARGIN = 4
OVERHANG = 0.125
"""The fraction of a tile by which a sample may stick out before it gets another."""

ANCHORS = 64
TILES_PER_ITEM = 6
JITTER = 8
AUGMENTED_FRACTION = 0.5
WARP_ROOM = 4


@dataclass(frozen=True)
class Canvas:
    """A sample cut to its ink, resized, and padded to at least the size of one crop."""

    ink: Image
    """0 is white paper, and 255 black ink."""
    inked: Mask
    scale: float
    """The canvas's pixels per pixel of the source image."""

    def tiles(self, size: tuple[int, int]) -> list[tuple[Image, int]]:
        """Return tiles of that size which cover the ink, each with its number of inked pixels."""
        (height, width), (tops, lefts) = size, map(_starts, self.ink.shape, size)
        windows = [np.s_[top : top + height, left : left + width] for top in tops for left in lefts]
        tiles = [(self.ink[window], np.count_nonzero(self.inked[window])) for window in windows]
        return [(tile, int(amount)) for tile, amount in tiles if amount] or [(tiles[0][0], 1)]


def canvas_of(image: Image, params: EncoderParameters) -> Canvas:
    """Prepare a sample for the encoder, as its `ink`, `framing` and `scale` say."""
    image, inked = crop_to_ink(image, MARGIN)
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
    """Cuts training crops from all the samples' canvases, which it stores end to end.

    An epoch takes one crop of each item. A word is one item, and a line or page is several.
    Crops are (items, 1, height, width), with ink from 0 to 1. Everything is computed on the device.
    """

    def __init__(
        self, images: Iterable[Image], params: EncoderParameters, seed: int, device: torch.device
    ) -> None:
        self._size, self._zoom, self._device = params.size, params.zoom, device
        axes = (torch.arange(side, device=device) - (side - 1) / 2 for side in params.size[::-1])
        self._offsets = torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1)
        border = (torch.tensor(params.size) * (params.zoom - 1) / 2).ceil().long() + WARP_ROOM
        self._window = tuple((torch.tensor(params.size) + 2 * border).tolist())
        self._frame, self._border = torch.tensor(params.size, device=device), border.to(device)
        rng = np.random.default_rng(seed)
        pixels, boxes, scales, anchors, samples, offset = [], [], [], [], [], 0
        for sample, image in enumerate(images):
            canvas = canvas_of(image, params)
            items = max(1, canvas.ink.size // (TILES_PER_ITEM * params.height * params.width))
            samples += [sample] * items
            anchors.append(_anchors(canvas, items, rng))
            pixels.append(canvas.ink.ravel())
            boxes.append((offset, *canvas.ink.shape))
            scales.append(canvas.scale)
            offset += canvas.ink.size

        self.samples = np.array(samples)
        """The number of each item's sample."""
        self._pixels = DeviceTensor(torch.from_numpy(np.concatenate(pixels)), device)
        self._anchors = torch.from_numpy(np.concatenate(anchors)).to(device)
        self._boxes = torch.tensor(boxes)[self.samples].to(device)
        self._scales = torch.tensor(scales)[self.samples].to(device)
        self._field = None
        if params.warp.alpha:
            # Seed 0 is the test warp's.
            field = torch.from_numpy(params.warp.field(*SMALLEST_FIELD, seed + 1))
            self._field = field.permute(2, 0, 1)[None].to(device)

    def random(self, items: Tensor) -> Tensor:
        """Return a crop of each item around a random inked pixel. Some are zoomed or warped."""
        return next(self.random_chunks(items, len(items)))

    def random_chunks(self, items: Tensor, size: int) -> Iterator[Tensor]:
        """Yield the crops that `random` would return, `size` at a time, to bound the memory."""
        count, device = len(items), self._device
        anchors = self._anchors[items, torch.randint(ANCHORS, (count,), device=device)]
        inside = (anchors - self._frame // 2).clamp(min=0)
        inside = torch.minimum(inside, self._boxes[items, 1:] - self._frame)
        corners = inside + torch.randint_like(inside, -JITTER, JITTER + 1) - self._border
        powers = 2 * torch.rand(count, device=device) - 1
        zooms = self._zoom ** (powers * (torch.rand(count, device=device) < AUGMENTED_FRACTION))
        # The batch is in random order, so its last crops are a random part of it.
        warped = 0 if self._field is None else max(1, round(count * AUGMENTED_FRACTION))
        origins, unwarped = torch.rand(warped, 1, 1, 2, device=device), count - warped

        for start in range(0, count, size):
            chunk = slice(start, end := start + size)
            windows = self._cut(items[chunk], corners[chunk], self._window)
            points = (_sides(windows) - 1) / 2 + self._offsets / zooms[chunk].view(-1, 1, 1, 1)
            if self._field is not None and (first := max(start, unwarped)) < end:
                moved, scales = points[first - start :], self._scales[items[first:end]]
                moved += shifts(
                    moved, self._field, scales, origins[first - unwarped : end - unwarped]
                )
            yield interpolate(windows, points, "border")

    def _cut(self, items: Tensor, corners: Tensor, size: tuple[int, ...]) -> Tensor:
        where = self._pixels.stored_on
        boxes = torch.cat([self._boxes[items], corners], dim=1).to(where)
        offset, height, width, top, left = boxes[..., None, None, None].unbind(1)
        y = top + torch.arange(size[0], device=where)[:, None]
        x = left + torch.arange(size[1], device=where)
        inside = (y >= 0) & (y < height) & ((x >= 0) & (x < width))
        return self._pixels[(offset + y * width + x) * inside] * inside.to(self._device) / 255


def _anchors(canvas: Canvas, items: int, rng: np.random.Generator) -> Indices:
    """Return the row and column of random inked pixels, as (items, ANCHORS, 2)."""
    inked = np.flatnonzero(canvas.inked)
    pixels = rng.choice(inked if len(inked) else [0], (items, ANCHORS))
    return np.stack(np.unravel_index(pixels, canvas.ink.shape), axis=-1)


def shifts(points: Tensor, field: Tensor, scales: Tensor, origins: Tensor) -> Tensor:
    """Return how far `Warp.apply` would move each point, with a window of the field for each crop.

    `points` is (crops, height, width, 2), as x and y. `field` is (1, 2, height, width) in source
    pixels, of which a crop's pixel is 1 / its scale. `origins` pixels each window, from 0 to 1.
    """
    scales = scales.view(-1, 1, 1, 1)
    in_field = origins * _sides(field) + points / scales
    moved = interpolate(field, in_field.flatten(0, 1)[None], "reflection")
    return scales * moved[0].permute(1, 2, 0).reshape(points.shape)


def interpolate(images: Tensor, points: Tensor, padding: str) -> Tensor:
    """Read images bilinearly at (images, height, width, 2) points, given as x and y in pixels."""
    grid = 2 * points / (_sides(images) - 1) - 1
    return grid_sample(images, grid, padding_mode=padding, align_corners=True)


def _sides(images: Tensor) -> Tensor:
    """Return (width, height) on the images' device. Copying a list there would stall a GPU."""
    height, width = images.shape[2:]
    return width + (height - width) * torch.arange(2, device=images.device)
