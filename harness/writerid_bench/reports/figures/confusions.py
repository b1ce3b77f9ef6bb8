"""Figures of an entry's errors: the most confused writers and the cumulative match curve."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from writerid_bench.imaging.conditions import Condition
from writerid_bench.reports.figures.drawing import (
    COLOURS,
    GREY,
    CaptionedFigure,
    figure_with_axes,
    sample_grid,
    short_label,
)
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.workspace.results import Result

MOST_ROWS = 8
MAX_RANK = 20


def confused_writers(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw a mistaken sample of each of the worst writers, beside samples by both writers."""
    if not (worst := data.mistakes.writers[:MOST_ROWS]):
        yield CaptionedFigure(
            "confused-writers", "There is no figure, since no test sample was mistaken."
        )
        return
    corpus, images, pairs = data.corpus, [], [each.commonest for each in worst]
    rows = {sample.name: row for row, sample in enumerate(data.dataset.samples)}
    widths = corpus.images.boxes[:, 2]
    for pair in pairs:
        mistaken = rows[pair.sample]
        images.append(data.excerpt(mistaken))
        for name in (pair.writer, pair.taken_for):
            own = np.flatnonzero(corpus.writers == np.searchsorted(corpus.writer_names, name))
            width_gaps = np.abs(widths[own] - widths[mistaken])
            order = np.lexsort(
                (width_gaps, corpus.texts[own] != corpus.texts[mistaken], own == mistaken)
            )
            images.append(data.excerpt(own[order[0]]))
    counts = [f"{each.times} of {each.commonest.tested}" for each in worst]
    figure, axes = sample_grid(images, counts, margin=0.25, max_height=1.1)
    for line, pair in zip(axes, pairs, strict=True):
        for panel, name in zip(line, [pair.writer, pair.writer, pair.taken_for], strict=True):
            panel.set_xlabel(short_label(name), size=8, labelpad=2)
    for top, role in zip(axes[0], ("Mistaken", "By its writer", "Taken for"), strict=True):
        top.set_title(role)
    count = len(data.mistakes.writers)
    who = (
        f"the {len(worst)} worst of the {count:,} writers" if count > len(worst) else "each writer"
    )
    caption = (
        f"For {who} with a mistake: a mistaken sample, another by its writer, and one by the "
        "writer whom they were most often taken for, of the same text where there is one."
    )
    yield CaptionedFigure.of("confused-writers", caption, figure, handwriting=True)


def match_curve(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw the cumulative match curve (top-k by k) of each test warp, the control and chance."""
    record = data.sweep_entry.record
    benchmark = record.benchmark
    candidates = benchmark.writers
    if benchmark.retrieval:
        tested = (result.test_table(["writer"]) for result in data.results_under(0).results)
        candidates = max((len(each["writer"].unique()) for each in tested), default=candidates)
    ranks = np.arange(1, min(MAX_RANK, candidates) + 1)
    figure, ((axes,),) = figure_with_axes(1, 1, 4.2)
    figure.set_figwidth(5.5)
    axes.set_prop_cycle(color=COLOURS)

    def draw(results: list[Result], name: str, style: str, colour: str | None = None) -> None:
        if results:
            found = np.concatenate([result.ranks for result in results])
            within = [100 * np.mean(found <= rank) for rank in ranks]
            axes.plot(ranks, within, style, color=colour, label=name, markersize=4, clip_on=False)

    for number, warp in enumerate(record.test_warps):
        if not isinstance(warp, Condition):
            name = f"test warp {warp}" if warp.alpha else "clean"
            draw(data.results_under(number).results, name, "o-")
    draw(data.control_results, "pen-and-paper control", "--", GREY)
    # In retrieval, chance is no straight line, and only its first point is known.
    guessed = ranks[:1] if benchmark.retrieval else ranks
    chance = 100 * benchmark.chance * guessed
    axes.plot(guessed, chance, ":_", color=GREY, label="chance", clip_on=False)
    axes.set(xlabel="rank", ylabel="test samples (%)", ylim=(0, 100), xlim=(1, ranks[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(MAX_RANK, integer=True))
    axes.grid()
    figure.legend(loc="outside lower center", ncols=3)
    caption = (
        "The cumulative match curve (CMC): the share of test samples whose writer is among the "
        "first so many candidates."
    )
    yield CaptionedFigure.of("match-curve", caption, figure)
