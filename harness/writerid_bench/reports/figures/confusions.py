"""Figures of an entry's errors: the most confused writers and the cumulative match curve."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from writerid_bench.evaluation.selection import FoldResults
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

PAIRS = 8
MAX_RANK = 20


@dataclass(frozen=True)
class Confusion:
    """How often one writer's test samples were attributed to another writer."""

    writer: str
    taken_for: str
    times: int
    tested: int
    """How many of the writer's samples were tested, counting each sample once for each seed."""
    sample: str
    """The name of the mistaken sample with the longest text, since a comma shows little."""


def commonest_confusions(data: ReportData) -> list[Confusion]:
    """Return the pairs of writers that were confused most often, over all finished folds."""
    tested, mistaken = Counter[str](), dict[tuple[str, str], list[tuple[int, str]]]()
    for result in data.fold_results.results:
        table = result.test_table(["writer", "predicted", "length", "sample"])
        tested.update(table["writer"].to_pylist())
        for row in table.filter(result.ranks > 1).to_pylist():
            pair = row["writer"], row["predicted"]
            mistaken.setdefault(pair, []).append((row["length"], row["sample"]))
    pairs = sorted(mistaken, key=lambda pair: (-len(mistaken[pair]), pair))[:PAIRS]
    return [Confusion(*p, len(mistaken[p]), tested[p[0]], max(mistaken[p])[1]) for p in pairs]


def confused_writers(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw a mistaken sample of each common confusion, beside samples by both writers."""
    if not (pairs := commonest_confusions(data)):
        yield CaptionedFigure(
            "confused-writers", "There is no figure, since no test sample was mistaken."
        )
        return
    corpus, images = data.corpus, []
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
    counts = [f"{pair.times} of {pair.tested}" for pair in pairs]
    figure, axes = sample_grid(images, counts, margin=0.25, max_height=1.1)
    for line, pair in zip(axes, pairs, strict=True):
        for panel, name in zip(line, [pair.writer, pair.writer, pair.taken_for], strict=True):
            panel.set_xlabel(short_label(name), size=8, labelpad=2)
    for top, role in zip(axes[0], ("Mistaken", "By its writer", "Taken for"), strict=True):
        top.set_title(role)
    caption = (
        "For each of the commonest mistakes: a mistaken sample, another by its writer, and one by "
        "the writer whom it was taken for, of the same text where there is one."
    )
    yield CaptionedFigure.of("confused-writers", caption, figure, handwriting=True)


def match_curve(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw the cumulative match curve (top-k by k) of each test warp, the control and chance."""
    record = data.sweep_entry.record
    benchmark, control = record.benchmark, data.sweep_entry.board.of_entry(record.control, 0)
    candidates = benchmark.writers
    if benchmark.retrieval:
        tested = (result.test_table(["writer"]) for result in data.results_under(0).results)
        candidates = max((len(each["writer"].unique()) for each in tested), default=candidates)
    ranks = np.arange(1, min(MAX_RANK, candidates) + 1)
    figure, ((axes,),) = figure_with_axes(1, 1, 4.2)
    figure.set_figwidth(8)
    axes.set_prop_cycle(color=COLOURS)

    def draw(winners: FoldResults, name: str, style: str, colour: str | None = None) -> None:
        if winners.results:
            found = np.concatenate([result.ranks for result in winners.results])
            within = [100 * np.mean(found <= rank) for rank in ranks]
            axes.plot(ranks, within, style, color=colour, label=name, markersize=4, clip_on=False)

    for number, warp in enumerate(record.test_warps):
        if not isinstance(warp, Condition):
            draw(data.results_under(number), f"test warp {warp}" if warp.alpha else "clean", "o-")
    draw(control, "pen-and-paper control", "--", GREY)
    # In retrieval, chance is no straight line, and only its first point is known.
    guessed = ranks[:1] if benchmark.retrieval else ranks
    chance = 100 * benchmark.chance * guessed
    axes.plot(guessed, chance, ":_", color=GREY, label="chance", clip_on=False)
    axes.set(xlabel="rank", ylabel="test samples (%)", ylim=(0, 100), xlim=(1, ranks[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(MAX_RANK, integer=True))
    axes.grid()
    figure.legend(loc="outside right upper")
    caption = "The share of test samples whose writer is among the first so many candidates."
    yield CaptionedFigure.of("match-curve", caption, figure)
