"""The figures of a sweep's test conditions: top-1 under each, and what each does to a sample."""

from collections.abc import Iterator

from writerid_bench.evaluation.selection import standard_results
from writerid_bench.evaluation.statistics import WriterIndex, estimate
from writerid_bench.imaging.conditions import conditions_among
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.reports.figures.drawing import COLOURS, GREY, CaptionedFigure, figure_with_axes
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.reports.figures.warps import samples_under
from writerid_bench.reports.formatting import percent

MAX_SAMPLE_ROWS = 16
MEAN = "standard mean"


def under_conditions(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw top-1 and some samples under each test condition, if the sweep has any."""
    if not (conditions := conditions_among(data.sweep_entry.record.test_warps)):
        return
    names: dict[Warp, str] = {NO_WARP: "as scanned"}
    names |= {each: str(each).replace(",", "\n") for each in conditions}
    yield _top1_bars(data, names)
    figure = samples_under(data, dict(list(names.items())[:MAX_SAMPLE_ROWS]))
    caption = "Test samples as each condition gives them to the method, all at one scale."
    yield CaptionedFigure.of("condition-samples", caption, figure, handwriting=True)


def _top1_bars(data: ReportData, names: dict[Warp, str]) -> CaptionedFigure:
    """Draw a bar for each condition that has the report's folds, so that all can be compared."""
    by_warp = data.sweep_entry.board.under_each_warp(data.sweep_entry.entry)
    results = {name: by_warp.get(warp) for warp, name in names.items()}
    results[MEAN] = standard_results(by_warp)
    writers = WriterIndex(folds := data.fold_results.folds)
    scores = {
        name: estimate(writers.tally(each.folds))
        for name, each in results.items()
        if each and each.folds.keys() >= folds.keys()
    }
    figure, ((axes,),) = figure_with_axes(1, 1, 0.8 + 0.36 * len(scores))
    figure.set_figwidth(8)
    for name, it in scores.items():
        reach = [[100 * (it.mean - it.low)], [100 * (it.high - it.mean)]]
        colour = {names[NO_WARP]: GREY, MEAN: COLOURS[1]}.get(name, COLOURS[0])
        bar = axes.barh(name, 100 * it.mean, xerr=reach, color=colour)
        axes.bar_label(bar, [percent(it.mean)], padding=4)
    axes.set(xlabel="test top-1 (%)", xlim=(0, 100))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    caption = "Top-1 of the same models under each simulated capture, with 95% intervals."
    return CaptionedFigure.of("conditions", caption, figure)
