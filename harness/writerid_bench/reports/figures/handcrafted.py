"""Figures of the three handcrafted features (Dey et al., supplement, figures 6 to 11)."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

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
    corpus, (text, samples) = data.corpus, _samples_by_writer(data)
    rows = np.concatenate(samples)
    names = [data.writer_label(writer) for writer in corpus.writers[rows]]
    first = np.cumsum([0, *map(len, samples[:-1])])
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
        f"{what}, above the contour hinge: the share of contour points whose two legs take each "
        "pair of directions.",
        surfaces,
        handwriting=True,
    )
    yield CaptionedFigure.of(
        "feature-histograms",
        "Histograms of the contour directions and run lengths of the same samples.",
        _histograms({name: each[first] for name, each in fractions.items()}, first_names),
    )
    if len(samples[0]) < 2:
        why = "no two writers each have two samples to compare"
        yield CaptionedFigure("feature-similarity", f"There is no figure, since {why}.")
        return
    yield CaptionedFigure.of(
        "feature-similarity",
        "Cosine similarity between those samples and a second by each writer. A feature tells "
        "hands apart if a writer's own pair, which is outlined, is the darkest in its row. Each "
        "feature has its own scale.",
        _similarities(fractions, names),
    )


def _samples_by_writer(data: ReportData) -> tuple[str, list[list[int]]]:
    """Return a text that a few writers share, or "", and two samples by each of them.

    The first sample has that text, and so does the second if there is a repetition. If too few
    writers have two samples, each gets one.
    """
    rows, writers = data.all_rows, data.corpus.writers
    repeated = np.flatnonzero(np.bincount(writers[rows]) > 1)
    count = 2 if len(repeated) > 1 else 1
    rows = rows[np.isin(writers[rows], repeated)] if count == 2 else rows
    text, of_text = "", {writer: list[int]() for writer in np.unique(writers[rows]).tolist()}
    if words := shared_words(data.corpus, rows, times=2) or shared_words(data.corpus, rows):
        (text,) = words_of_varied_length(words, WRITERS, 1)
        of_text = words[text]
    widths, samples = data.corpus.images.boxes[:, 2], []
    for writer, own in list(of_text.items())[:WRITERS]:
        repetitions = spread_by_writer(np.array(own), writers, count).tolist() if own else []
        # A comma shows little, so the widest of the others come first.
        others = sorted(rows[writers[rows] == writer].tolist(), key=lambda row: -widths[row])
        samples.append(list(dict.fromkeys([*repetitions, *others]))[:count])
    return text, samples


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
        for row in range(len(names)):
            # Each writer's two samples are neighbours.
            corner = (row ^ 1) - 0.5, row - 0.5
            panel.add_patch(Rectangle(corner, 1, 1, fill=False, ec=COLOURS[1], lw=2, clip_on=False))
        panel.set_title(f"{TITLES[feature]} ({rows.shape[1]} bins)")
        panel.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
        panel.set_yticks(range(len(names)), names)
    return figure
