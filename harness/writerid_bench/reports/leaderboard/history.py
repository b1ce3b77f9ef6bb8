"""The scores of earlier nights, and what has moved since."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from writerid_bench.evaluation.statistics import ALPHA, Difference, Tally, paired_difference
from writerid_bench.reports.leaderboard.row import Row
from writerid_bench.reports.leaderboard.table import Table
from writerid_bench.results.stored import Frozen, Stored

Identity = tuple[str, str, str, str]
"""The benchmark's key, the sweep, the entry and the test warp."""


class Score(Frozen):
    day: date
    hits: list[int]
    """By writer, without their names."""
    seeds: int

    def tally(self, like: Tally) -> Tally:
        return Tally(np.array(self.hits), like.sizes, self.seeds)


class Series(Frozen):
    identity: Identity
    benchmark: str
    nights: dict[date, float]
    """Each day's last top-1."""
    recent: list[Score]
    """The latest day's different scores, after the last one of the day before."""


class History(Stored):
    kind: Literal["writerid-bench leaderboard"]
    series: list[Series]


NO_HISTORY = History(kind="writerid-bench leaderboard", series=[])


@dataclass(frozen=True)
class Move:
    identity: Identity
    benchmark: str
    before: float | None = None
    """None for a new row."""
    now: float | None = None
    """None for a row that has lost its score."""
    since: date | None = None
    difference: Difference | None = None
    significant: bool = False

    @property
    def name(self) -> str:
        return "/".join(self.identity[1:3])

    @property
    def verdict(self) -> str:
        if not self.difference:
            return "new" if self.before is None else "no longer scored"
        if self.significant:
            return "regression" if self.difference.mean < 0 else "gain"
        return "within noise"


def identity_of(table: Table, row: Row) -> Identity:
    return table.benchmark.key, row.contender.sweep, row.contender.entry.name, str(row.warp)


def advance(history: History, tables: Sequence[Table], today: date) -> tuple[History, list[Move]]:
    """The history with today's scores, and the moves: the worst drop first."""
    earlier = {each.identity: each for each in history.series}
    series, changed, new = dict(earlier), [], []
    for table in tables:
        for row, tally in ((row, row.scores.tally) for row in table.rows if row.scores):
            identity, name = identity_of(table, row), table.benchmark.name
            last = earlier.pop(identity, None)
            rivals = _baselines(last.recent if last else [], tally, today)
            series[identity] = Series(
                identity=identity,
                benchmark=name,
                nights=(last.nights if last else {}) | {today: tally.share},
                recent=[*rivals, Score(day=today, hits=tally.hits.tolist(), seeds=tally.seeds)],
            )
            if not rivals:
                new.append(Move(identity, name, now=tally.share))
                continue
            best = max(rivals, key=lambda score: score.tally(tally).share)
            if (before := best.tally(tally)).outcome != tally.outcome:
                changed.append((series[identity], best.day, before, tally))

    moves = []
    comparisons = len({(before.outcome, now.outcome) for *_, before, now in changed})
    for each, since, before, now in sorted(changed, key=lambda it: it[3].share - it[2].share):
        gap = paired_difference(now, before)
        real = gap.corrected(comparisons) < ALPHA
        moves.append(Move(each.identity, each.benchmark, before.share, now.share, since, gap, real))
    moves += _lost(history, list(earlier.values()), today) + new
    return history.model_copy(update={"series": [series[key] for key in sorted(series)]}), moves


def _baselines(recent: Sequence[Score], now: Tally, today: date) -> list[Score]:
    """Today's other scores count as well as yesterday's, so regenerating hides no drop."""
    yesterday = [score for score in recent if score.day != today][-1:]
    return yesterday + [
        score for score in recent if score.day == today and score.tally(now).outcome != now.outcome
    ]


def _lost(history: History, absent: Sequence[Series], today: date) -> list[Move]:
    """Those that had a score last night, or earlier today."""
    days = (score.day for each in history.series for score in each.recent if score.day < today)
    last_night = max(days, default=today)
    return [
        Move(each.identity, each.benchmark, before=each.nights[day], since=day)
        for each in absent
        if (day := each.recent[-1].day) >= last_night
    ]
