"""Fitting samples of any size to the frame that the network takes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from writerid_bench.arrays import Image, Mask
from writerid_bench.imaging.cropping import centred, cut_to_ink
from writerid_bench.methods.diffusion_encoder.parameters import EncoderParameters

MARGIN = 4
OVERHANG = 0.125
"""The share of a tile by which a sample may stick out before it gets another."""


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
