"""Figures of the writing styles that the LDA topic model finds (Bhardwaj et al., figure 2)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from writerid_bench.arrays import Indices, Matrix, sums_by
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.methods.style_svm.styles import learn_styles, style_vectors
from writerid_bench.reports.figures.drawing import CaptionedFigure, figure_with_axes, sample_grid
from writerid_bench.reports.figures.report_data import ReportData

PALETTE = [colormaps["tab20"](number) for number in (*range(0, 20, 2), *range(1, 20, 2))]
"""The colours of the styles, with the strong colours before the pale ones."""
EXAMPLES = 5
WRITERS_PER_COLUMN = 20
MAX_COLUMNS = 3


def lda_styles(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw typical samples of each LDA style, and each writer's mix of styles."""
    rows, winner = data.subsample(data.all_rows), data.winner
    if winner and isinstance(winner.method, StyleSvm) and winner.method.styles == "lda":
        batch = data.with_features(rows, *winner.method.features)
        roots = style_vectors(batch, winner.model["styles"], "lda", winner.method.features)
        origin = f"The winner's {roots.shape[1]} styles, from latent Dirichlet allocation (LDA)."
    else:
        default = StyleSvm()
        batch = data.with_features(rows, *default.features)
        roots = learn_styles(batch, 0, "lda", default.topics, default.features)["train"]
        origin = (
            f"No LDA model of the winner's is at hand, so these {default.topics} styles were "
            "learnt for this figure, by latent Dirichlet allocation of the samples' contour angles."
        )
    mixes = np.square(roots)
    styles = np.argsort(-mixes.sum(axis=0), kind="stable")[: len(PALETTE)]
    if len(styles) < mixes.shape[1]:
        origin += f" These are the {len(styles)} most used."
    yield CaptionedFigure.of(
        "lda-styles",
        f"{origin} A row holds the samples with the greatest share of one style, each by another "
        "writer, with that share.",
        _examples(data, rows, mixes[:, styles]),
        handwriting=True,
    )
    writers, numbers = np.unique(data.corpus.writers[rows], return_inverse=True)
    means = sums_by(numbers, mixes[:, styles]) / np.bincount(numbers)[:, None]
    yield CaptionedFigure.of(
        "lda-mixes",
        f"Each writer's mean mix of LDA styles, from {len(rows):,} samples by {len(writers):,} of "
        f"{len(data.corpus.writer_names):,} writers.",
        _mixes(means, [data.writer_label(writer) for writer in writers]),
    )


def _examples(data: ReportData, rows: Indices, mixes: Matrix) -> Figure:
    writers, widths = data.corpus.writers[rows], data.corpus.images.boxes[rows, 2]
    chosen = []
    for weights in mixes.T:
        # A comma is all one style and shows none, so the narrower samples come last.
        order = np.lexsort((-weights, widths < np.median(widths)))
        chosen.append(order[np.sort(np.unique(writers[order], return_index=True)[1])[:EXAMPLES]])
    images = [data.excerpt(row) for row in rows[np.concatenate(chosen)]]
    figure, axes = sample_grid(images, [f"style {at + 1}" for at in range(len(chosen))], 0.25)
    for style, (line, examples) in enumerate(zip(axes, chosen, strict=True)):
        for panel, at in zip(line, examples, strict=True):
            panel.spines[:].set(color=PALETTE[style], linewidth=1.5)
            panel.set_title(data.writer_label(writers[at]), loc="left", size=8, pad=3)
            panel.set_title(f"{mixes[at, style]:.0%}", loc="right", size=8, pad=3)
    return figure


def _mixes(means: Matrix, names: Sequence[str]) -> Figure:
    count = min(MAX_COLUMNS, math.ceil(len(names) / WRITERS_PER_COLUMN))
    columns = np.array_split(np.arange(len(names)), count)
    figure, axes = figure_with_axes(1, count, 1.2 + 0.2 * len(columns[0]))
    starts = means.cumsum(axis=1) - means
    for panel, own in zip(axes.flat, columns, strict=True):
        for weights, left, colour in zip(means[own].T, starts[own].T, PALETTE, strict=False):
            panel.barh(range(len(own)), 100 * weights, left=100 * left, color=colour)
        panel.set_yticks(range(len(own)), [names[writer] for writer in own.tolist()], size=8)
        panel.set(xlim=(0, 100), ylim=(len(columns[0]) - 0.5, -0.5), xlabel="share (%)")
    handles = [Patch(color=PALETTE[at], label=f"style {at + 1}") for at in range(means.shape[1])]
    figure.legend(handles=handles, loc="outside upper center", ncols=10)
    return figure
