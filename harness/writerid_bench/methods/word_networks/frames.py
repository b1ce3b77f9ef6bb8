"""Fitting words, and the pieces of anything larger, to the frame that a network takes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Image, even_slices
from writerid_bench.imaging.ink import crop_to_ink
from writerid_bench.methods.word_networks.methods import WordParameters

MIN_INK = 0.2
"""A piece is left out if it has less than this fraction of the ink of its sample's fullest."""


class Frame(NamedTuple):
    """A word or a piece of a larger sample, resized to fit a network's input."""

    sample: int
    ink: Image
    """0 is white paper, and 255 black ink. The word lies in the top left corner."""
    room: tuple[int, int]
    """The number of empty rows below the word, and of columns to its right."""


def frames_of(images: Iterable[Image], params: WordParameters) -> Iterator[Frame]:
    """Yield a frame for each word, and for each piece of a line or page."""
    for sample, image in enumerate(images):
        for piece in pieces_of(image, params):
            scale = min(params.height / piece.shape[0], params.width / piece.shape[1])
            height, width = (max(1, round(side * scale)) for side in piece.shape)
            filter_ = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
            ink = np.zeros((params.height, params.width), np.uint8)
            ink[:height, :width] = 255 - cv2.resize(piece, (width, height), interpolation=filter_)
            yield Frame(sample, ink, (params.height - height, params.width - width))


def pieces_of(image: Image, params: WordParameters) -> list[Image]:
    """Return a word as it is, and a line or page as the inked cells of a grid."""
    if max(2 * image.shape[0], image.shape[1]) <= params.widest_word:
        return [image]
    image, inked = crop_to_ink(image, margin=1)
    rows = _spans(image.shape[0], params.piece_width * params.height / params.width)
    columns = _spans(image.shape[1], params.piece_width)
    cells = [(row, column) for row in rows for column in columns]
    amounts = np.array([np.count_nonzero(inked[cell]) for cell in cells])
    return [image[cells[kept]] for kept in np.flatnonzero(amounts >= MIN_INK * amounts.max())]


def stacked(frames: Iterable[Frame]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the frames' sample numbers, ink and room as three tensors."""
    samples, ink, room = zip(*frames, strict=True)
    return torch.tensor(samples), torch.from_numpy(np.stack(ink)), torch.tensor(room)


def moved(ink: Tensor, shifts: Tensor) -> Tensor:
    """Shift frames of bytes down and right, giving (frames, 1, height, width) ink from 0 to 1."""
    count, height, width = ink.shape
    down, right = shifts.to(ink.device)[..., None, None].unbind(1)
    frames, y, x = (torch.arange(size, device=ink.device) for size in (count, height, width))
    # Negative indices wrap round to the frame's empty room.
    return ink[frames[:, None, None], y[:, None] - down, x - right][:, None] / 255


def _spans(length: int, side: float) -> list[slice]:
    count = min(max(1, round(length / side)), length)
    return even_slices(length, count)
