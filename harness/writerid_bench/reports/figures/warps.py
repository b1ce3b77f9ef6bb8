"""Clean samples beside warped ones (Dey et al., supplement, figure 2)."""

from collections.abc import Iterator

import numpy as np

from writerid_bench.imaging.warp import NO_WARP, Warp, by_strength
from writerid_bench.reports.figures.drawing import (
    CaptionedFigure,
    label,
    panels,
    png_of,
    sample_height,
    show_samples,
)
from writerid_bench.reports.figures.report_data import ReportData

WRITERS = 4
MOST_WARPS = 6
EXAMPLES = [Warp(alpha=36, sigma=7), Warp(alpha=180, sigma=5)]


def warped_samples(data: ReportData) -> Iterator[CaptionedFigure]:
    trained = data.winner.method.training_warps() if data.winner else ()
    used = sorted({*data.sweep_entry.record.test_warps, *trained} - {NO_WARP}, key=by_strength)
    warps = [NO_WARP, *(used[-MOST_WARPS:] or EXAMPLES)]
    writers, test = data.corpus.writers, data.fold.test
    shown = np.unique(writers[test])[:WRITERS]
    widths = data.corpus.images.boxes[:, 2]
    own = (test[writers[test] == writer] for writer in shown)
    # Each writer's sample of about the upper quartile's width: neither a comma nor the longest.
    clean = [data.excerpt(rows[np.argsort(widths[rows])[len(rows) * 3 // 4]]) for rows in own]

    figure, axes = panels(len(warps), len(shown), sample_height(clean, len(shown)) + 0.15)
    show_samples(axes.ravel(), [warp.apply(image) for warp in warps for image in clean])
    for top, writer in zip(axes[0], shown, strict=True):
        top.set_title(label(data.writer(writer)))
    for first, warp in zip(axes[:, 0], warps, strict=True):
        name = f"{warp}\n{warp.strength:.2f} px" if warp.alpha else "clean"
        first.set_ylabel(name, rotation=0, ha="right", va="center")
    caption = "Each row gives alpha/sigma and how far the ink moves (RMS)."
    caption += "" if used else " The sweep has no warps, so these are examples."
    yield CaptionedFigure("warps", caption, png_of(figure), handwriting=True)
