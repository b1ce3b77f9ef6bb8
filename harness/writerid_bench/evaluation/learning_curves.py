"""Learning curves: each entry's scores at every point of a sweep's grid of `shots`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from writerid_bench.evaluation.metrics import retrieval_scores
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.evaluation.statistics import Estimate, WriterIndex, estimate
from writerid_bench.imaging.conditions import warps_among
from writerid_bench.imaging.warp import Warp
from writerid_bench.workspace.records import BenchmarkRecord
from writerid_bench.workspace.workspace import Workspace


@dataclass(frozen=True)
class CurvePoint:
    """The test scores of one entry's fold winners at one number of shots."""

    entry: str
    control: bool
    shots: int
    samples_per_writer: float
    """The mean number of training samples, which is below `shots` if some writers have fewer."""
    top1: Estimate
    top5: Estimate
    map: float | None
    seed_sd: float | None
    seeds_unmeasured: bool


@dataclass(frozen=True)
class LearningCurve:
    """The finished points of one sweep, by entry and then by shots, with the control last."""

    sweep: str
    benchmark: BenchmarkRecord
    """The benchmark of the point with the most shots."""
    test_warp: Warp
    """The sweep's weakest test warp, which the entries' scores are under."""
    points: list[CurvePoint]


def learning_curves(workspace: Workspace) -> list[LearningCurve]:
    """Return the curve of each sweep that has a grid of shots, in order of their names."""
    boards = defaultdict(list)
    for record in workspace.records():
        if record.curve:
            boards[record.curve].append(Scoreboard(record, workspace))
    return [learning_curve(each) for _, each in sorted(boards.items())]


def learning_curve(boards: Sequence[Scoreboard]) -> LearningCurve:
    """Return the curve through the scoreboards of one sweep's points."""
    boards = sorted(boards, key=lambda board: board.record.benchmark.shots or 0)
    record = boards[-1].record
    warp, order = warps_among(record.test_warps)[0], [entry.name for entry in record.entries]
    points = [point for board in boards for point in _points(board, warp)]
    places = {name: place for place, name in enumerate([*order, record.control.name])}
    points.sort(key=lambda it: (it.control, places.get(it.entry, len(order)), it.entry))
    return LearningCurve(record.sweep, record.benchmark, warp, points)


def _points(board: Scoreboard, warp: Warp) -> Iterator[CurvePoint]:
    record, benchmark = board.record, board.record.benchmark
    for entry in [*record.entries, record.control]:
        control = entry is record.control
        found = board.of_entry(entry, 0) if control else board.under_each_warp(entry).get(warp)
        if found and found.complete:
            writers = WriterIndex(found.folds)
            top1, top5 = (writers.tally(found.folds, top) for top in (1, 5))
            yield CurvePoint(
                entry=entry.name,
                control=control,
                shots=benchmark.shots or 0,
                samples_per_writer=benchmark.samples_per_writer or benchmark.shots or 0,
                top1=estimate(top1),
                top5=estimate(top5),
                map=retrieval_scores(found.results).get("map"),
                seed_sd=top1.seed_sd,
                seeds_unmeasured=top1.seeds_unmeasured,
            )
