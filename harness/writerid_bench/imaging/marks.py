"""The connected components of a page's ink, and coarse maps of where they lie."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Image, Indices, Mask, Matrix

CELL = 4
"""A map of a page has one value for each square of this side."""


@dataclass(frozen=True)
class Marks:
    """The connected components of a page's ink."""

    left: Indices
    top: Indices
    width: Indices
    height: Indices
    area: Indices
    """The box and the number of pixels of each mark."""
    rows: Indices
    columns: Indices
    owners: Indices
    """The place and the mark of each pixel of ink, row by row."""
    cells: tuple[int, int]
    """The shape of the page's maps."""

    @classmethod
    def of(cls, ink: Image) -> "Marks":
        """Find the marks in an image that is 1 at the ink, of which it must have some."""
        rows, columns = np.divmod(np.flatnonzero(ink.view(np.bool_)), ink.shape[1])
        owners = cv2.connectedComponents(ink)[1][rows, columns].astype(np.int64) - 1
        # OpenCV's own statistics visit the paper too, and take several times as long.
        left, top = -greatest(-columns, owners), -greatest(-rows, owners)
        width, height = greatest(columns, owners) + 1 - left, greatest(rows, owners) + 1 - top
        cells = -(-ink.shape[0] // CELL), -(-ink.shape[1] // CELL)
        return cls(left, top, width, height, np.bincount(owners), rows, columns, owners, cells)

    def at_ink[Value: np.generic](self, cells: NDArray[Value]) -> NDArray[Value]:
        """Return a map's value at each pixel of ink."""
        return cells[self.rows // CELL, self.columns // CELL]

    def mean(self, values: Any) -> Matrix:
        """Return each mark's mean of a value that is given for each pixel of ink."""
        return np.bincount(self.owners, values) / self.area

    def counts(self, chosen: Mask) -> Matrix:
        """Return a map of the number of the chosen pixels of ink."""
        return self.map_of(self.rows[chosen], self.columns[chosen])

    def map_of(self, rows: Indices, columns: Indices) -> Matrix:
        """Return a map of the number of these points."""
        height, width = self.cells
        counts = np.bincount(rows // CELL * width + columns // CELL, minlength=height * width)
        return counts.reshape(self.cells).astype(np.float32)


def greatest(values: Indices, groups: Indices) -> Indices:
    """Return the greatest value of each group, given each value's group number."""
    found = np.full(groups.max() + 1, values.min())
    np.maximum.at(found, groups, values)
    return found


def summed(cells: Matrix | Mask, width: int, height: int) -> Any:
    """Return the sum of a map over a window of this many pixels around each cell."""
    size = width // CELL | 1, height // CELL | 1
    values = np.asarray(cells, np.float32)
    return cv2.boxFilter(values, -1, size, normalize=False, borderType=cv2.BORDER_CONSTANT)


def grown(cells: Mask, width: int, height: int) -> Mask:
    """Return a map's mask, dilated by a window of this many pixels."""
    box = np.ones((height // CELL | 1, width // CELL | 1), np.uint8)
    return np.asarray(cv2.dilate(cells.view(np.uint8), box) > 0)
