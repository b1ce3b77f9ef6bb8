"""Figures of the three handcrafted features (Dey et al., supplement, figures 6 to 11)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from writerid_bench.arrays import Matrix, l2_normalise
from writerid_bench.features import histograms
from writerid_bench.inference.known_samples import spread_by_writer
from writerid_bench.reports.figures.drawing import (
    COLOURS,
    WIDTH,
    CaptionedFigure,
    figure_with_axes,
    row_height,
    short_label,
    show_samples,
)
from writerid_bench.reports.figures.report_data import (
    ReportData,
    shared_words,
    words_of_varied_length,
)

WRITERS = 4
TITLES = {"hinge": "Contour hinge", "direction": "Contour direction", "run_length": "Run length"}


def handcrafted_features(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw the hinge, direction and run-length features of one word by a few writers."""
    corpus, rows, text = data.corpus, data.all_rows, ""
    if words := shared_words(corpus, rows, times=2) or shared_words(corpus, rows):
        (text,) = words_of_varied_length(words, WRITERS, 1)
        rows = np.concatenate(list(words[text].values()))
    rows = rows[np.isin(corpus.writers[rows], np.unique(corpus.writers[rows])[:WRITERS])]
    rows = spread_by_writer(rows, corpus.writers, 2)
    names = [data.writer_label(writer) for writer in corpus.writers[rows]]
    first = np.unique(corpus.writers[rows], return_index=True)[1]
    counts = data.with_features(rows, *TITLES).described
    fractions = {
        name: each / each.sum(axis=1, keepdims=True).clip(1) for name, each in counts.items()
    }
    first_names = [names[row] for row in first]

    what = "One text" if text else "Writers share no text, so these are any samples"
    surfaces = _surfaces(data, rows[first].tolist(), fractions["hinge"][first], first_names)
    surfaces.suptitle(short_label(text), fontsize=13)
    yield CaptionedFigure.of(
        "hinge-surfaces",
        f"{what}, above the share of contour points whose two legs take each pair of directions.",
        surfaces,
        handwriting=True,
    )
    yield CaptionedFigure.of(
        "feature-histograms",
        "The directions and run lengths of the same samples.",
        _histograms({name: each[first] for name, each in fractions.items()}, first_names),
    )
    yield CaptionedFigure.of(
        "feature-similarity",
        "Cosine similarity between those samples, with a second by each writer who has one. A "
        "feature tells hands apart if a writer's own pair is the darkest. Each has its own scale.",
        _similarities(fractions, names),
    )


def _surfaces(data: ReportData, rows: list[int], fractions: Matrix, names: Sequence[str]) -> Figure:
    images = list(map(data.excerpt, rows))
    heights = [row_height(images, len(rows)), 2.9]
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.7))
    grid = figure.add_gridspec(2, len(rows), height_ratios=heights)
    above = [figure.add_subplot(grid[0, at], title=name) for at, name in enumerate(names)]
    show_samples(above, images)
    degrees = (np.arange(histograms.HINGE_BINS) + 0.5) * 360 / histograms.HINGE_BINS
    top = max(100 * float(fractions.max()), 1e-6)
    for column, own in enumerate(100 * fractions):
        surface = np.zeros((histograms.HINGE_BINS, histograms.HINGE_BINS))
        surface[histograms.UNORDERED_PAIRS] = own
        axes = figure.add_subplot(grid[1, column], projection="3d")
        axes.plot_surface(
            *np.meshgrid(degrees, degrees, indexing="ij"),
            surface,
            cmap="viridis",
            norm=PowerNorm(0.4, 0, top),
        )
        ticks = [0, 180, 360]
        axes.set(xlabel="φ₁ (°)", ylabel="φ₂ (°)", xticks=ticks, yticks=ticks, zlim=(0, top))
        axes.zaxis.set_major_formatter("{x:g}%")
        axes.set_box_aspect(None, zoom=0.88)
    return figure


def _histograms(fractions: Mapping[str, Matrix], names: Sequence[str]) -> Figure:
    figure, axes = figure_with_axes(1, 3, 3)
    directions, lengths = 100 * fractions["direction"], np.arange(1, histograms.LONGEST_RUN + 1)
    across, down = np.hsplit(100 * fractions["run_length"], 2)
    degrees = (np.arange(directions.shape[1]) + 0.5) * 180 / directions.shape[1]
    for panel, (title, unit, positions, curves) in zip(
        axes.flat,
        [
            (TITLES["direction"], "degrees from the horizontal", degrees, directions),
            ("Horizontal runs of ink", "pixels", lengths, across),
            ("Vertical runs of ink", "pixels", lengths, down),
        ],
        strict=True,
    ):
        panel.set_prop_cycle(color=COLOURS)
        lines = panel.plot(positions, curves.T)
        panel.set(title=title, xlabel=unit, ylabel="share (%)", ylim=0, xlim=(0, positions[-1]))
        panel.grid()
    panel.legend(lines, names)
    return figure


def _similarities(fractions: Mapping[str, Matrix], names: Sequence[str]) -> Figure:
    figure, axes = figure_with_axes(1, len(fractions), 4.2, sharey=True)
    for panel, (feature, rows) in zip(axes.flat, fractions.items(), strict=True):
        cosines = l2_normalise(rows) @ l2_normalise(rows).T
        np.fill_diagonal(cosines, np.nan)
        cells = panel.imshow(cosines, cmap="Blues", aspect="auto")
        for row, column in np.argwhere(np.isfinite(cosines)):
            cosine = cosines[row, column]
            colour = "white" if cells.norm(cosine) > 0.6 else "black"
            panel.text(column, row, f"{cosine:.2f}", color=colour, ha="center", va="center", size=8)
        panel.set_title(f"{TITLES[feature]} ({rows.shape[1]} bins)")
        panel.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
        panel.set_yticks(range(len(names)), names)
    return figure
