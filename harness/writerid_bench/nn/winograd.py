"""Faster 3 x 3 convolutions on a CPU, by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016).

Each 4 x 4 tile of the output takes 36 products for a pair of channels, where torch's convolution
takes 144. The result is the same up to rounding, which is about two parts in a million.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from writerid_bench.arrays import Matrix

TILE, POINTS = 4, 6
FEWEST_CHANNELS = 32
"""With fewer channels, the transforms cost more than the products save."""
MOST_THREADS = 4
"""The transforms run on one thread, so torch's own convolution is faster on more than these."""

type Transform = tuple[tuple[np.float32, ...], ...]
"""A matrix with a row for each point. Numba unrolls loops over tuples."""


def _transform(*rows: list[float]) -> Transform:
    return tuple(tuple(map(np.float32, row)) for row in rows)


INPUT = _transform(
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
)
OUTPUT = _transform(
    [1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]
)
KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
KERNEL_2D = torch.from_numpy(np.kron(KERNEL, KERNEL).astype(np.float32))


def use_winograd(network: nn.Module) -> None:
    """Make a network's suitable convolutions use Winograd's algorithm. Its state dict stays."""
    for each in network.modules():
        if type(each) is nn.Conv2d and _is_suitable(each):
            each.__class__ = WinogradConv2d


def _is_suitable(conv: nn.Conv2d) -> bool:
    plain = conv.stride == conv.dilation == conv.padding == (1, 1) and conv.padding_mode == "zeros"
    wide = conv.groups == 1 and min(conv.in_channels, conv.out_channels) >= FEWEST_CHANNELS
    return plain and wide and conv.kernel_size == (3, 3)


class WinogradConv2d(nn.Conv2d):
    """A convolution that uses Winograd's algorithm in float32 on a CPU, and torch's elsewhere.

    Weights that need no gradient are transformed only once, and must not change afterwards.
    """

    def forward(self, maps: Tensor) -> Tensor:
        """Convolve (images, channels, rows, columns) maps."""
        exact = maps.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        eager = maps.is_cpu and not torch.compiler.is_compiling()
        if not (eager and exact and torch.get_num_threads() <= MOST_THREADS):
            return super().forward(maps)
        kernels = self._kernels() if self.weight.requires_grad else self._frozen_kernels
        maps = maps.permute(0, 2, 3, 1)
        products = _ToTiles.apply(maps, INPUT) @ kernels
        output: Tensor = _ToMaps.apply(products, OUTPUT, maps.shape[:3])
        return (output if self.bias is None else output + self.bias).permute(0, 3, 1, 2)

    def _kernels(self) -> Tensor:
        """Return the transformed weights, as (36, input channels, output channels)."""
        weights = self.weight.permute(2, 3, 1, 0).flatten(0, 1)
        kernels: Tensor = torch.tensordot(KERNEL_2D, weights, 1)
        return kernels

    @cached_property
    def _frozen_kernels(self) -> Tensor:
        return self._kernels()


class _ToTiles(torch.autograd.Function):
    """`to_tiles` for tensors. It is linear, and `to_maps` is its transpose and so its gradient."""

    @staticmethod
    def forward(context: Any, maps: Tensor, transform: Transform) -> Tensor:
        context.arguments = transform, maps.shape[:3]
        return _tiles_of(maps, transform)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _maps_of(gradient, *context.arguments), None


class _ToMaps(torch.autograd.Function):
    """`to_maps` for tensors."""

    @staticmethod
    def forward(context: Any, tiles: Tensor, transform: Transform, size: torch.Size) -> Tensor:
        context.transform = transform
        return _maps_of(tiles, transform, size)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _tiles_of(gradient, context.transform), None, None


def _tiles_of(maps: Tensor, transform: Transform) -> Tensor:
    images, rows, columns, channels = maps.shape
    tiles = torch.empty(POINTS**2, images * -(-rows // TILE) * -(-columns // TILE), channels)
    to_tiles(maps.detach().contiguous().numpy(), transform, tiles.numpy())
    return tiles


def _maps_of(tiles: Tensor, transform: Transform, size: torch.Size) -> Tensor:
    maps = torch.zeros(*size, tiles.shape[2])
    to_maps(tiles.detach().contiguous().numpy(), tuple(zip(*transform, strict=True)), maps.numpy())
    return maps


@njit(cache=True, fastmath=True)
def to_tiles(maps: Matrix, transform: Transform, tiles: Matrix) -> None:
    """Cut (images, rows, columns, channels) maps into tiles, and transform both axes of each.

    The result goes into `tiles`, which is (36, tiles, channels). If the transform has six columns,
    each tile is read with a border of one.
    """
    images, rows, columns, channels = maps.shape
    side, across = len(transform[0]), -(-columns // TILE)
    border, first = (side - TILE) // 2, 0
    band = np.zeros((side, (TILE * across + 2 * border) * channels), np.float32)
    mixed = np.empty(band.shape[1], np.float32)
    by_column = mixed.reshape(-1, channels)
    for image in range(images):
        for top in range(-border, rows - border, TILE):
            for y in range(side):
                inner = band[y, border * channels : (border + columns) * channels]
                if 0 <= top + y < rows:
                    row = maps[image, top + y].ravel()
                    for c in range(len(inner)):
                        inner[c] = row[c]
                else:
                    inner[:] = 0
            for down in range(POINTS):
                weights = transform[down]
                for c in range(len(mixed)):
                    total = np.float32(0)
                    for y in range(side):
                        total += weights[y] * band[y, c]
                    mixed[c] = total
                for right in range(POINTS):
                    weights = transform[right]
                    for tile in range(across):
                        for c in range(channels):
                            total = np.float32(0)
                            for x in range(side):
                                total += weights[x] * by_column[TILE * tile + x, c]
                            tiles[POINTS * down + right, first + tile, c] = total
            first += across


@njit(cache=True, fastmath=True)
def to_maps(tiles: Matrix, transform: Transform, maps: Matrix) -> None:
    """Transform both axes of (36, tiles, channels) tiles, and add each to its place in the maps."""
    images, rows, columns, channels = maps.shape
    side, across = len(transform), -(-columns // TILE)
    border, first = (side - TILE) // 2, 0
    points = tiles.reshape(POINTS, POINTS, -1, across * channels)
    mixed = np.empty((POINTS, across * channels), np.float32)
    by_tile = mixed.reshape(POINTS, across, channels)
    for image in range(images):
        for top in range(-border, rows - border, TILE):
            for y in range(max(top, 0), min(top + side, rows)):
                weights = transform[y - top]
                for right in range(POINTS):
                    for c in range(across * channels):
                        total = np.float32(0)
                        for down in range(POINTS):
                            total += weights[down] * points[down, right, first, c]
                        mixed[right, c] = total
                for tile in range(across):
                    left = TILE * tile - border
                    for x in range(max(left, 0), min(left + side, columns)):
                        weights = transform[x - left]
                        for c in range(channels):
                            total = np.float32(0)
                            for right in range(POINTS):
                                total += weights[right] * by_tile[right, tile, c]
                            maps[image, y, x, c] += total
            first += 1
