"""Decoded images in one memory-mapped file, which every process on a machine shares."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from writerid_bench.arrays import Image, Indices


@dataclass(frozen=True)
class ImageStore:
    """A sequence of decoded images in a memory-mapped file. Pickling it copies no pixels."""

    file: Path
    boxes: Indices
    """(images, 3): each image's offset in the file, height and width."""
    dpi: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)), kw_only=True)
    """(images, 2): each image's tagged resolution across and down, or NaN if it has no tag."""

    def __post_init__(self) -> None:
        if not len(self.dpi):
            object.__setattr__(self, "dpi", np.full((len(self.boxes), 2), np.nan))

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[Image]:
        """Yield each image as a read-only view of the file."""
        pixels = self.pixels()
        for offset, height, width in self.boxes.tolist():
            yield pixels[offset : offset + height * width].reshape(height, width)

    @property
    def shapes(self) -> Indices:
        """(images, 2): each image's height and width, which are known without its pixels."""
        return self.boxes[:, 1:]

    def pixels(self) -> NDArray[np.uint8]:
        """Return the whole file as a flat, read-only array, which the offsets in `boxes` index."""
        return np.asarray(np.memmap(self.file, np.uint8, mode="r"))

    def take(self, rows: Indices) -> "ImageStore":
        """Return a store of only these rows, in their order, that shares the same file."""
        return replace(self, boxes=self.boxes[rows], dpi=self.dpi[rows])


@dataclass(frozen=True)
class ImagesInMemory(ImageStore):
    """An image store without a file, so that a killed command leaves no handwriting on disk."""

    content: bytes

    @classmethod
    def of(cls, images: Sequence[Image], dpi: ArrayLike = ()) -> "ImagesInMemory":
        """Return a store of these images, with their resolution tags if they have any."""
        sizes = np.array([image.size for image in images])
        boxes = np.column_stack([sizes.cumsum() - sizes, [image.shape for image in images]])
        content = b"".join(image.tobytes() for image in images)
        return cls(Path(os.devnull), boxes, content, dpi=np.array(dpi, np.float64))

    def pixels(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.content, np.uint8)
