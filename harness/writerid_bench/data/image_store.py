"""Decoded images in one memory-mapped file, which every process on a machine shares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices


@dataclass(frozen=True)
class ImageStore:
    """Some of a file's images, in some order. Copying it to a worker copies no pixels."""

    file: Path
    boxes: Indices
    """(images, 3): each image's offset in the file, height and width."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[Image]:
        """Read-only views of the file."""
        pixels = self.pixels()
        for offset, height, width in self.boxes.tolist():
            yield pixels[offset : offset + height * width].reshape(height, width)

    def pixels(self) -> NDArray[np.uint8]:
        return np.asarray(np.memmap(self.file, np.uint8, mode="r"))

    def take(self, rows: Indices) -> "ImageStore":
        return replace(self, boxes=self.boxes[rows])
