"""The data and axes of the leaderboard's plots, which `plot.html` draws as SVG.

The browser sets the text, so names in any script show. The ticks are chosen here rather than by
matplotlib's locators, because the leaderboard must be quick and does not import matplotlib.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from writerid_bench.evaluation.learning_curves import LearningCurve
from writerid_bench.reports.formatting import duration
from writerid_bench.reports.leaderboard.history import History
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.reports.leaderboard.wording import CONTROL

MAX_TICKS = 6
TIME_TICKS = {0.001: "1 ms", 0.01: "10 ms", 0.1: "0.1 s", 1: "1 s", 10: "10 s", 60: "1 min"}
TIME_TICKS |= {600: "10 min", 3600: "1 h", 36_000: "10 h", 360_000: "100 h", 3.6e6: "1,000 h"}
COLOURS = 8
"""How many line colours `style.css` has, and so how many entries a plot can name."""
MIN_SAMPLES = 10
"""The fewest test samples that a point by word length rests on."""
MIN_SPAN = 8
"""The fewest points of top-1 that an axis spans, so that a tiny gap does not fill a plot."""
DESCRIPTIVE_NOTE = (
    "Descriptive: it sets test scores side by side, so choose nothing by it. "
    "Within each value, the other parameters were chosen on validation."
)


@dataclass(frozen=True)
class PlotAxis:
    """An axis of a plot: its range, its tick labels by value, and its scale, such as `math.log`."""

    title: str
    low: float
    high: float
    ticks: Mapping[float, str]
    scale: Callable[[float], float] = float

    def position(self, value: float) -> float:
        """Return where a value lies on the axis, in percent of the axis's length."""
        low, high, here = map(self.scale, (self.low, self.high, max(value, self.low)))
        return round(100 * (here - low) / (high - low), 2) if high > low else 50


def _round_axis(title: str, values: Sequence[float]) -> PlotAxis:
    """Return a linear axis that covers the values, with its ends and ticks at round numbers."""
    span = max(max(values) - min(values), 1) / (MAX_TICKS - 1)
    power = 10 ** math.floor(math.log10(span))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= span)
    last = max(1, math.ceil(round(max(values) / step, 9)))
    first = min(last - 1, math.floor(round(min(values) / step, 9)))
    ticks = {each * step: f"{each * step:g}" for each in range(first, last + 1)}
    return PlotAxis(title, first * step, last * step, ticks)


def _labelled_axis(
    title: str, labels: Mapping[float, str], scale: Callable[[float], float] = float
) -> PlotAxis:
    """Return an axis over the labelled values, with as many of the labels as fit on a phone."""
    whole, ticks, free = PlotAxis(title, min(labels), max(labels), {}, scale), {}, 0.0
    room = 5 + 2.7 * max(map(len, labels.values()))
    for value in sorted(labels):
        if whole.position(value) >= free:
            ticks[value], free = labels[value], whole.position(value) + room
    return PlotAxis(title, whole.low, whole.high, ticks, scale)


@dataclass(frozen=True)
class PlotPoint:
    """A top-1 score at one position on the x axis, with the text of its tooltip."""

    x: float
    top1: float
    label: str


@dataclass(frozen=True)
class PlotLine:
    """The points of one entry in a plot."""

    name: str
    colour: int | None
    """The number of the line's colour in the style sheet, or None for grey."""
    points: list[PlotPoint]


@dataclass(frozen=True)
class Plot:
    """A plot of top-1 with a line, or a group of bars, for each entry."""

    title: str
    note: str
    lines: list[PlotLine]
    x: PlotAxis
    kind: Literal["lines", "bars"] = "lines"
    in_table: bool = False
    """Whether its figures can be read without `numbers`, in the ranking or on its bars."""

    @property
    def numbers(self) -> dict[str, list[float | None]]:
        """Each line's top-1 at each point, by the point's label, from left to right."""
        places = sorted({(at.x, at.label) for line in self.lines for at in line.points})
        scores = [{at.label: at.top1 for at in line.points} for line in self.lines]
        return {label: [each.get(label) for each in scores] for _, label in places}

    @property
    def y(self) -> PlotAxis:
        """The top-1 axis, which covers every point and stays between 0 and 100."""
        shown = [100 * point.top1 for line in self.lines for point in line.points]
        half_span = MIN_SPAN / 2
        middle = min(max((min(shown) + max(shown)) / 2, half_span), 100 - half_span)
        return _round_axis("Top-1 (%)", [*shown, middle - half_span, middle + half_span])


def plots_of(table: LeaderboardTable, history: History) -> list[Plot]:
    """Return the plots under a table, leaving out those that would have nothing to compare."""
    plots = [draw(table) for draw in (_by_length, _by_warp, _by_topics, _by_backbone, _by_compute)]
    return [plot for plot in (*plots, _by_night(table, history)) if plot]


def curve_plot(curve: LearningCurve) -> Plot | None:
    """Return the plot of a learning curve, or None until it has two points.

    It shows the entries that lead with the most samples, and the control.
    """
    labels = {float(point.shots): str(point.shots) for point in curve.points}
    if len(labels) < 2:
        return None
    points: dict[tuple[bool, str], list[PlotPoint]] = {}
    for it in curve.points:
        name = CONTROL if it.control else it.entry
        point = PlotPoint(it.shots, it.top1.mean, f"{it.shots}-shot")
        points.setdefault((it.control, name), []).append(point)
    order = sorted(points, key=lambda key: (-points[key][-1].x, -points[key][-1].top1))
    shown = [key for key in order if not key[0]][: COLOURS - 1] + [key for key in order if key[0]]
    lines = [PlotLine(key[1], colour, points[key]) for colour, key in enumerate(shown)]
    note = "Each point has its own table below, with its intervals and its spread over seeds."
    note += f" Test images are under the warp {curve.test_warp}." * bool(curve.test_warp.alpha)
    axis = _labelled_axis("Training samples per writer (log scale)", labels, math.log)
    return Plot("Learning curve", note, lines, axis)


def _by_length(table: LeaderboardTable) -> Plot | None:
    scores = {
        row: {at: it for at, it in row.accuracy_by_length.items() if it.n >= MIN_SAMPLES}
        for row in table.ranked[:COLOURS]
    }
    labels = {float(at.shortest): f"{at}" for each in scores.values() for at in each}
    if len(labels) < 2:
        return None
    points = {
        row: [
            PlotPoint(at.shortest, it.top1, f"length {at}, {it.n:,} samples")
            for at, it in each.items()
        ]
        for row, each in scores.items()
    }
    note = f"Lengths with fewer than {MIN_SAMPLES} test samples are left out."
    return Plot("By word length", note, _lines(table, points), _labelled_axis("Characters", labels))


def _by_warp(table: LeaderboardTable) -> Plot | None:
    rows = islice((row for row in table.rows if len(row.top1_by_warp) > 1), COLOURS)
    points = {
        row: [PlotPoint(at.strength, top1, f"warp {at}") for at, top1 in row.top1_by_warp.items()]
        for row in rows
    }
    if not points:
        return None
    axis = _round_axis("RMS displacement (px)", [at.x for each in points.values() for at in each])
    note = "The same models, on test images whose ink an elastic warp has moved."
    return Plot("By warp strength", note, _lines(table, points), axis)


def _by_topics(table: LeaderboardTable) -> Plot | None:
    scores = _varied_first({row: row.top1_by_topics for row in table.ranked})
    labels = {value: str(value) for each in scores.values() for value in each}
    if len(labels) < 2:
        return None
    points = {
        row: [PlotPoint(value, top1, f"{value} topics") for value, top1 in each.items()]
        for row, each in scores.items()
    }
    axis = _labelled_axis("Topics (log scale)", labels, math.log)
    return Plot("By topic count", DESCRIPTIVE_NOTE, _lines(table, points), axis)


def _by_backbone(table: LeaderboardTable) -> Plot | None:
    scores = _varied_first({row: row.top1_by_backbone for row in table.ranked})
    if len({value for each in scores.values() for value in each}) < 2:
        return None
    points = {
        row: [PlotPoint(100 * top1, top1, value) for value, top1 in each.items()]
        for row, each in scores.items()
    }
    axis = _round_axis("Top-1 (%)", [0, 100])
    return Plot("By backbone", DESCRIPTIVE_NOTE, _lines(table, points), axis, "bars", in_table=True)


def _by_compute(table: LeaderboardTable) -> Plot | None:
    if len(seconds := {row: row.cost.seconds for row in table.ranked}) < 2:
        return None
    points = {
        row: [PlotPoint(time, row.top1_by_warp[row.warp], duration(time))]
        for row, time in seconds.items()
    }
    low = max((at for at in TIME_TICKS if at <= min(seconds.values())), default=min(TIME_TICKS))
    high = min((at for at in TIME_TICKS if at > max(seconds.values())), default=max(TIME_TICKS))
    labels = {at: label for at, label in TIME_TICKS.items() if low <= at <= high}
    axis = _labelled_axis("Time (log scale)", labels, math.log)
    note = "Of each entry's whole search, features included, on the machines that ran it."
    note += " The table above has both figures."
    return Plot("Against compute", note, _lines(table, points), axis, in_table=True)


def _by_night(table: LeaderboardTable, history: History) -> Plot | None:
    by_key = {each.identity: each.nights for each in history.series}
    nights = {row: by_key[row.series_key] for row in table.ranked[:COLOURS]}
    labels = {float(day.toordinal()): f"{day:%b} {day.day}" for it in nights.values() for day in it}
    if all(len(each) < 2 for each in nights.values()):
        return None
    points = {
        row: [PlotPoint(day.toordinal(), each[day], day.isoformat()) for day in sorted(each)]
        for row, each in nights.items()
    }
    note = "Each day's last score, on this same data and these same folds. See also history.csv."
    return Plot("Over the nights", note, _lines(table, points), _labelled_axis("Day (UTC)", labels))


def _varied_first(
    scores: Mapping[LeaderboardRow, Mapping[Any, float]],
) -> dict[LeaderboardRow, Mapping[Any, float]]:
    """Keep as many rows as a plot can name, starting with those that vary the parameter."""
    rows = sorted((row for row in scores if scores[row]), key=lambda row: len(scores[row]) == 1)
    return {row: scores[row] for row in rows[:COLOURS]}


def _lines(
    table: LeaderboardTable, points: dict[LeaderboardRow, list[PlotPoint]]
) -> list[PlotLine]:
    """Colour the lines. A leading row has one colour in every plot, and others get spare ones."""
    own = {row: colour for colour, row in enumerate(table.ranked[:COLOURS]) if row in points}
    spare = [colour for colour in reversed(range(COLOURS)) if colour not in own.values()]
    colours = own | dict(zip((row for row in points if row not in own), spare, strict=False))
    return [PlotLine(row.name, colours.get(row), each) for row, each in points.items()]
