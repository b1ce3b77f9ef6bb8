"""The figure of clean samples above warped ones (Dey et al., supplement, figure 2)."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from writerid_bench.imaging.conditions import warps_among
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.reports.figures.drawing import CaptionedFigure, sample_grid
from writerid_bench.reports.figures.report_data import ReportData

WRITERS = 4
MAX_WARPS = 6
EXAMPLE_WARPS = [Warp(alpha=36, sigma=7), Warp(alpha=180, sigma=5)]


def warped_samples(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw a sample by each of a few writers, clean and under each warp that the sweep uses."""
    trained = data.winner.method.training_warps() if data.winner else ()
    used = warps_among({*data.sweep_entry.record.test_warps, *trained} - {NO_WARP})
    warps = [NO_WARP, *(used[-MAX_WARPS:] or EXAMPLE_WARPS)]
    names = {warp: f"{warp}\n{warp.strength:.2f} px" if warp.alpha else "clean" for warp in warps}
    caption = "Elastic warps. Each row gives alpha/sigma and how far the ink moves (RMS)."
    caption += "" if used else " The sweep has no warps, so these are examples."
    yield CaptionedFigure.of("warps", caption, samples_under(data, names), handwriting=True)


def samples_under(data: ReportData, names: Mapping[Warp, str]) -> Figure:
    """Draw a sample by each of a few writers, with a named row for each warp or condition."""
    writers, test = data.corpus.writers, data.fold.test
    shown = np.unique(writers[test])[:WRITERS]
    widths = data.corpus.images.boxes[:, 2]
    own = (test[writers[test] == writer] for writer in shown)
    # Each writer's sample of about the upper quartile's width: neither a comma nor the longest.
    clean = [data.excerpt(rows[np.argsort(widths[rows])[len(rows) * 3 // 4]]) for rows in own]

    images = [warp.apply(each) for warp in names for each in clean]
    figure, axes = sample_grid(images, list(names.values()), 0.15)
    for top, writer in zip(axes[0], shown, strict=True):
        top.set_title(data.writer_label(writer))
    return figure
