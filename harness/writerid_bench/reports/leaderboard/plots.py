"""What a table's plots show. The page draws them as SVG, so that the browser sets their text."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any, Literal

from writerid_bench.evaluation.metrics import accuracy, accuracy_by_length
from writerid_bench.reports.formatting import duration
from writerid_bench.reports.leaderboard.history import History, identity_of
from writerid_bench.reports.leaderboard.table import LeaderboardRow, Table
from writerid_bench.workspace.records import ConfigurationRecord

MOST_TICKS = 6
SECONDS = {0.001: "1 ms", 0.01: "10 ms", 0.1: "0.1 s", 1: "1 s", 10: "10 s", 60: "1 min"}
SECONDS |= {600: "10 min", 3600: "1 h", 36_000: "10 h", 360_000: "100 h", 3.6e6: "1,000 h"}

COLOURS = 8
LEAST_SPAN = 8
"""Points of top-1 on an axis, so that a trifle does not fill a plot."""
DESCRIPTIVE = (
    "Descriptive: it sets test scores side by side, so choose nothing by it. "
    "Within each value, the other parameters were chosen on validation."
)


PLOTTABLE: dict[str, Callable[[Any], bool]] = {
    "topics": lambda value: isinstance(value, int) and value > 0,
    "backbone": lambda value: isinstance(value, str),
}
"""A user's own method may mean something else by these names."""


@dataclass(frozen=True)
class PlotAxis:
    title: str
    low: float
    high: float
    ticks: Mapping[float, str]
    scale: Callable[[float], float] = float

    def at(self, value: float) -> float:
        """In percent of its length."""
        low, high, here = map(self.scale, (self.low, self.high, max(value, self.low)))
        return round(100 * (here - low) / (high - low), 2) if high > low else 50


def round_axis(title: str, values: Sequence[float]) -> PlotAxis:
    """From a round number to a round number, with others between."""
    span = max(max(values) - min(values), 1) / (MOST_TICKS - 1)
    power = 10 ** math.floor(math.log10(span))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= span)
    last = max(1, math.ceil(round(max(values) / step, 9)))
    first = min(last - 1, math.floor(round(min(values) / step, 9)))
    ticks = {each * step: f"{each * step:g}" for each in range(first, last + 1)}
    return PlotAxis(title, first * step, last * step, ticks)


def labelled_axis(
    title: str, labels: Mapping[float, str], scale: Callable[[float], float] = float
) -> PlotAxis:
    """With as many of the labels as fit on a phone."""
    whole, ticks, free = PlotAxis(title, min(labels), max(labels), {}, scale), {}, 0.0
    room = 5 + 2.7 * max(map(len, labels.values()))
    for value in sorted(labels):
        if whole.at(value) >= free:
            ticks[value], free = labels[value], whole.at(value) + room
    return PlotAxis(title, whole.low, whole.high, ticks, scale)


def seconds_axis(title: str, values: Sequence[float]) -> PlotAxis:
    low = max((each for each in SECONDS if each <= min(values)), default=min(SECONDS))
    high = min((each for each in SECONDS if each > max(values)), default=max(SECONDS))
    labels = {each: label for each, label in SECONDS.items() if low <= each <= high}
    return labelled_axis(title, labels, math.log)


@dataclass(frozen=True)
class Point:
    x: float
    top1: float
    label: str


@dataclass(frozen=True)
class Line:
    name: str
    colour: int | None
    """None for grey."""
    points: list[Point]


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    lines: list[Line]
    x: PlotAxis
    kind: Literal["lines", "bars"] = "lines"

    @property
    def y(self) -> PlotAxis:
        shown = [100 * point.top1 for line in self.lines for point in line.points]
        reach = LEAST_SPAN / 2
        middle = min(max((min(shown) + max(shown)) / 2, reach), 100 - reach)
        return round_axis("Top-1 (%)", [*shown, middle - reach, middle + reach])


def plots_of(table: Table, history: History) -> list[Plot]:
    """Those that have something to compare."""
    nights = {each.identity: each.nights for each in history.series}
    leading = table.ranked[:COLOURS]
    plots = [
        _by_length(leading),
        _by_warp(table),
        _by_topics(table),
        _by_backbone(table),
        _by_compute(table),
        _by_night({row: nights[identity_of(table, row)] for row in leading}),
    ]
    return [plot for plot in plots if plot]


def _by_length(rows: Sequence[LeaderboardRow]) -> Plot | None:
    scores = {row: accuracy_by_length(row.standing.results) for row in rows}
    labels = {float(at.shortest): f"{at}" for each in scores.values() for at in each}
    if not labels:
        return None
    points = {
        row: [
            Point(at.shortest, it.top1, f"length {at}, {it.n // row.seeds:,} samples")
            for at, it in each.items()
        ]
        for row, each in scores.items()
    }
    note = "Rare lengths rest on few samples. Point at a dot for its count."
    return Plot("By word length", note, _lines(points, rows), labelled_axis("Characters", labels))


def _by_warp(table: Table) -> Plot | None:
    rows = islice((row for row in table.rows if len(row.contender.by_warp) > 1), COLOURS)
    points = {
        row: [Point(at.strength, top1, f"warp {at}") for at, top1 in row.contender.by_warp.items()]
        for row in rows
    }
    if not points:
        return None
    axis = round_axis("RMS displacement (px)", [at.x for each in points.values() for at in each])
    note = "The same models, on test images whose ink an elastic warp has moved."
    return Plot("By warp strength", note, _lines(points, table.ranked), axis)


def _by_topics(table: Table) -> Plot | None:
    scores = _by_parameter(table, "topics")
    labels = {value: str(value) for each in scores.values() for value in each}
    if len(labels) < 2:
        return None
    points = {
        row: [Point(value, top1, f"{value} topics") for value, top1 in each.items()]
        for row, each in scores.items()
    }
    axis = labelled_axis("Topics (log scale)", labels, math.log)
    return Plot("By topic count", DESCRIPTIVE, _lines(points, table.ranked), axis)


def _by_backbone(table: Table) -> Plot | None:
    scores = _by_parameter(table, "backbone")
    if len({value for each in scores.values() for value in each}) < 2:
        return None
    points = {
        row: [Point(100 * top1, top1, value) for value, top1 in each.items()]
        for row, each in scores.items()
    }
    axis = round_axis("Top-1 (%)", [0, 100])
    return Plot("By backbone", DESCRIPTIVE, _lines(points, table.ranked), axis, "bars")


def _by_compute(table: Table) -> Plot | None:
    lines = []
    for place, row in enumerate(table.ranked):
        seconds, top1 = row.contender.effort.seconds, row.contender.by_warp[row.warp]
        colour = place if place < COLOURS else None
        lines.append(Line(row.name, colour, [Point(seconds, top1, duration(seconds))]))
    if not lines:
        return None
    axis = seconds_axis("Time (log scale)", [line.points[0].x for line in lines])
    note = "Of each entry's whole search, features included, on the machines that ran it."
    return Plot("Against compute", note, lines, axis)


def _by_night(nights: Mapping[LeaderboardRow, Mapping[date, float]]) -> Plot | None:
    labels = {float(day.toordinal()): f"{day:%b} {day.day}" for it in nights.values() for day in it}
    if not labels:
        return None
    points = {
        row: [Point(day.toordinal(), each[day], day.isoformat()) for day in sorted(each)]
        for row, each in nights.items()
    }
    note = "Each day's last score, on this same data and these same folds."
    axis = labelled_axis("Day (UTC)", labels)
    return Plot("Over the nights", note, _lines(points, list(nights)), axis)


def _by_parameter(table: Table, name: str) -> dict[LeaderboardRow, dict[Any, float]]:
    """Each value's top-1, as if an entry had had only that value. Those that vary it come first."""
    groups: dict[LeaderboardRow, dict[Any, list[ConfigurationRecord]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in table.ranked:
        for configuration in row.contender.entry.configurations:
            # Without styles, the topic count is set and not used.
            value = configuration.params.get(name)
            if PLOTTABLE[name](value) and configuration.params.get("styles") != "none":
                groups[row][value].append(configuration)
    rows = sorted(groups, key=lambda row: len(groups[row]) == 1)
    scores = ((row, dict(_nested_within(row, groups[row]))) for row in rows)
    return dict(islice((each for each in scores if each[1]), COLOURS))


def _nested_within(
    row: LeaderboardRow, groups: Mapping[Any, list[ConfigurationRecord]]
) -> Iterable[tuple[Any, float]]:
    board, entry = row.contender.board, row.contender.entry
    for value in sorted(groups):
        narrowed = entry.model_copy(update={"configurations": groups[value]})
        standing = board.of_entry(narrowed, board.record.test_warps.index(row.warp))
        if standing.complete:
            yield value, accuracy(standing.results).top1


def _lines(
    points: Mapping[LeaderboardRow, list[Point]], ranked: Sequence[LeaderboardRow]
) -> list[Line]:
    """The leading rows keep their colours in every plot, and others borrow the spare ones."""
    own = {row: colour for colour, row in enumerate(ranked[:COLOURS]) if row in points}
    spare = [colour for colour in range(COLOURS) if colour not in own.values()]
    return [
        Line(row.name, own[row] if row in own else spare.pop(), each)
        for row, each in points.items()
    ]
