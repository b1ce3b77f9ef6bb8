"""Where the entry goes wrong, from the per-sample results of all its finished folds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from writerid_bench.evaluation.selection import FoldResults
from writerid_bench.reports.figures.drawing import (
    COLOURS,
    FAINT,
    CaptionedFigure,
    label,
    panels,
    png_of,
    sample_height,
    show_samples,
)
from writerid_bench.reports.figures.report_data import ReportData

PAIRS = 8
DEEPEST_RANK = 20


@dataclass(frozen=True)
class Confusion:
    writer: str
    taken_for: str
    times: int
    tested: int
    """How often the writer was. Each seed counts."""
    sample: str
    """The longest that was mistaken, since a comma shows little."""


def confusions(data: ReportData) -> list[Confusion]:
    """The commonest."""
    tested, mistaken = Counter[str](), dict[tuple[str, str], list[tuple[int, str]]]()
    for result in data.standing(data.warp).results:
        table = result.test_table(["writer", "predicted", "length", "sample"])
        tested.update(table["writer"].to_pylist())
        for row in table.filter(result.ranks > 1).to_pylist():
            pair = row["writer"], row["predicted"]
            mistaken.setdefault(pair, []).append((row["length"], row["sample"]))
    pairs = sorted(mistaken, key=lambda pair: (-len(mistaken[pair]), pair))[:PAIRS]
    return [Confusion(*p, len(mistaken[p]), tested[p[0]], max(mistaken[p])[1]) for p in pairs]


def confused_writers(data: ReportData) -> Iterator[CaptionedFigure]:
    if not (pairs := confusions(data)):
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
            unlike = np.abs(widths[own] - widths[mistaken])
            order = np.lexsort(
                (unlike, corpus.texts[own] != corpus.texts[mistaken], own == mistaken)
            )
            images.append(data.excerpt(own[order[0]]))
    figure, axes = panels(len(pairs), 3, min(sample_height(images, 3), 1.1) + 0.25)
    show_samples(axes.ravel(), images)
    for line, pair in zip(axes, pairs, strict=True):
        line[0].set_ylabel(f"{pair.times} of {pair.tested}", rotation=0, ha="right", va="center")
        for panel, name in zip(line, [pair.writer, pair.writer, pair.taken_for], strict=True):
            panel.set_xlabel(label(name), size=8, labelpad=2)
    for top, role in zip(axes[0], ("Mistaken", "By its writer", "Taken for"), strict=True):
        top.set_title(role)
    caption = (
        "For each of the commonest mistakes: a mistaken sample, another by its writer, and one by "
        "the writer whom it was taken for, of the same text where there is one."
    )
    yield CaptionedFigure("confused-writers", caption, png_of(figure), handwriting=True)


def match_curve(data: ReportData) -> Iterator[CaptionedFigure]:
    record = data.sweep_entry.record
    benchmark, control = record.benchmark, data.sweep_entry.board.of_entry(record.control, 0)
    offered = benchmark.writers
    if benchmark.retrieval:
        tested = (result.test_table(["writer"]) for result in data.standing(0).results)
        offered = max((len(each["writer"].unique()) for each in tested), default=offered)
    ranks = np.arange(1, min(DEEPEST_RANK, offered) + 1)
    figure, ((axes,),) = panels(1, 1, 4.2)
    figure.set_figwidth(8)
    axes.set_prop_cycle(color=COLOURS)

    def draw(standing: FoldResults, name: str, style: str, colour: str | None = None) -> None:
        if standing.results:
            found = np.concatenate([result.ranks for result in standing.results])
            within = [100 * np.mean(found <= rank) for rank in ranks]
            axes.plot(ranks, within, style, color=colour, label=name, markersize=4, clip_on=False)

    for number, warp in enumerate(record.test_warps):
        draw(data.standing(number), f"test warp {warp}" if warp.alpha else "clean", "o-")
    draw(control, "pen-and-paper control", "--", FAINT)
    # In retrieval, chance is no straight line, and only its first point is known.
    guessed = ranks[:1] if benchmark.retrieval else ranks
    chance = 100 * benchmark.chance * guessed
    axes.plot(guessed, chance, ":_", color=FAINT, label="chance", clip_on=False)
    axes.set(xlabel="rank", ylabel="test samples (%)", ylim=(0, 100), xlim=(1, ranks[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(DEEPEST_RANK, integer=True))
    axes.grid()
    figure.legend(loc="outside right upper")
    caption = "The share of test samples whose writer is among the first so many candidates."
    yield CaptionedFigure("match-curve", caption, png_of(figure))
