"""The matplotlib style and the drawing steps that the report's figures have in common."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from writerid_bench.arrays import Image
from writerid_bench.reports.formatting import one_line

WIDTH = 12
"""The width of the widest figure, in inches."""
DPI = 130
LONGEST_LABEL = 24
GREY = "#6b7280"
COLOURS = [
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#3b3b3b", "#bcbd22", "#17becf"),
]
STYLE = {
    # Otherwise a writer named $x$ would be set as a formula.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.edgecolor": "#c9ccd1",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
    "grid.color": "#eceef1",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class CaptionedFigure:
    """A figure as a PNG, with its caption. Without a PNG, the caption says why there is none."""

    name: str
    caption: str
    png: bytes | None = None
    handwriting: bool = False
    """Whether the figure shows people's handwriting."""

    @classmethod
    def of(cls, name: str, caption: str, figure: Figure, handwriting: bool = False) -> Self:
        """Render a matplotlib figure as a PNG, and return it with its caption."""
        figure.savefig(file := io.BytesIO(), format="png", dpi=DPI, bbox_inches="tight")
        return cls(name, caption, file.getvalue(), handwriting)


@contextmanager
def figure_style() -> Iterator[None]:
    """Apply the report's matplotlib style within a block, whatever the user's own settings are."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def figure_with_axes(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    """Return a full-width figure and its (rows, columns) axes. `height` is a row's, in inches."""
    figure = Figure(figsize=(WIDTH, rows * height), layout="compressed")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def short_label(text: str) -> str:
    """Shorten a user's text, such as a writer's name, for use as a label.

    Give the label a line to itself, so that right-to-left text reorders nothing else.
    """
    text, kept = one_line(text), LONGEST_LABEL // 2
    return f"{text[: kept - 1]}…{text[-kept:]}" if len(text) > LONGEST_LABEL else text


def row_height(images: Sequence[Image], columns: int) -> float:
    """Return the height, in inches, of a row that shows `columns` of these images side by side."""
    height, width = np.max([image.shape for image in images], axis=0)
    return float(np.clip(WIDTH / columns * height / width, 0.4, 1.6))


def show_samples(axes: Sequence[Axes], images: Sequence[Image]) -> None:
    """Draw an image on each of the axes, all at one scale, since size is part of a handwriting."""
    height, width = np.max([image.shape for image in images], axis=0)
    for each, image in zip(axes, images, strict=True):
        each.imshow(image, cmap="gray", vmin=0, vmax=255)
        down, across = (height - image.shape[0]) / 2, (width - image.shape[1]) / 2
        each.set(xlim=(-across, width - across), ylim=(height - down, -down), xticks=[], yticks=[])


def sample_grid(
    images: Sequence[Image], row_labels: Sequence[str], margin: float, max_height: float = np.inf
) -> tuple[Figure, Any]:
    """Return a figure that shows the images in labelled rows, and its (rows, columns) axes.

    A row is at most `max_height` inches tall, plus `margin` inches for the text around it.
    """
    columns = len(images) // len(row_labels)
    height = min(row_height(images, columns), max_height) + margin
    figure, axes = figure_with_axes(len(row_labels), columns, height)
    show_samples(axes.ravel(), images)
    for first, label in zip(axes[:, 0], row_labels, strict=True):
        first.set_ylabel(label, rotation=0, ha="right", va="center")
    return figure, axes
