"""The scores of earlier nights, and what has moved since."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from writerid_bench.errors import InputError
from writerid_bench.evaluation.statistics import ALPHA, Difference, Tally, paired_difference
from writerid_bench.reports.leaderboard.table import LeaderboardRow, Table
from writerid_bench.stored import Frozen, Stored
from writerid_bench.workspace.attempts import Attempt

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
    """The last top-1 of each day on which a run confirmed it."""
    recent: list[Score]
    """The latest day's different scores, after the last one of the day before."""
    best: Score | None = None
    """The highest since the user last accepted a drop."""
    loss_accepted: bool = False


class History(Stored):
    kind: Literal["writerid-bench leaderboard"]
    series: list[Series]
    checksums: dict[str, list[str]] | None = None
    """Those that each other file of the site may have. Version 0.1.0 recorded none."""


NO_HISTORY = History(kind="writerid-bench leaderboard", series=[])


Verdict = Literal[
    "regression",
    "below its best",
    "results lost",
    "gain",
    "within noise",
    "no longer scored",
    "new",
]


@dataclass(frozen=True)
class ScoreChange:
    identity: Identity
    benchmark: str
    verdict: Verdict
    before: float | None = None
    now: float | None = None
    since: date | None = None
    difference: Difference | None = None

    @property
    def name(self) -> str:
        return "/".join(self.identity[1:3])

    @property
    def failed(self) -> bool:
        """Whether it fails `--fail-on-regression`."""
        return self.verdict in ("regression", "below its best", "results lost")


def identity_of(table: Table, row: LeaderboardRow) -> Identity:
    return table.benchmark.key, row.contender.sweep, row.contender.entry.name, str(row.warp)


def confirmed_on(row: LeaderboardRow, attempts: Mapping[str, Attempt]) -> date | None:
    """The last day on which a run found the row's entry complete."""
    attempt = attempts.get(row.contender.sweep)
    time = (attempt.confirmed or {}).get(row.contender.entry.name) if attempt else None
    return time.date() if time else None


def advance(
    history: History,
    tables: Sequence[Table],
    today: date,
    attempts: Mapping[str, Attempt],
    accepted: Collection[str] = (),
) -> tuple[History, list[ScoreChange]]:
    """The history with today's scores, and the moves: the worst drop first.

    `accepted` names the sweeps, or the entries as `sweep/entry`, whose scores start afresh.
    """
    rows = {identity_of(table, row): (table, row) for table in tables for row in table.rows}
    afresh = _named(rows.keys(), accepted)
    absent = {each.identity: each for each in history.series}
    series, new = dict(absent), []
    steps: list[_Change] = []
    declines: list[_Change] = []
    for identity, (table, row) in rows.items():
        if not row.scores:
            continue
        last, tally = absent.pop(identity, None), row.scores.tally
        score = Score(day=today, hits=tally.hits.tolist(), seeds=tally.seeds)
        held = None if identity[:3] in afresh else last
        rivals = _baselines(held.recent if held else [], tally, today)
        earlier_best = [held.best] if held and held.best else []
        best = _highest([*earlier_best, *rivals, score], tally)
        series[identity] = each = Series(
            identity=identity,
            benchmark=table.benchmark.name,
            nights=_nights(last, row, attempts, tally, today),
            recent=[*rivals, score],
            best=best,
        )
        if rivals:
            steps.append((each, _highest(rivals, tally), tally))
        elif not last or (held and len(each.nights) == 1):
            new.append(ScoreChange(identity, each.benchmark, "new", now=tally.share))
        declines.append((each, best, tally))

    moved = {move.identity: move for move in _tested(steps, "regression")}
    for move in _tested(declines, "below its best"):
        if move.failed and not (move.identity in moved and moved[move.identity].failed):
            moved[move.identity] = move
    moves = sorted(moved.values(), key=lambda move: (move.now or 0) - (move.before or 0))

    for identity, each in absent.items():
        if identity[:3] in afresh:
            series[identity] = absent[identity] = each.model_copy(update={"loss_accepted": True})
    lost = _lost(rows, absent.values(), attempts)
    dropped = [each for each in absent.values() if each.identity[:3] not in lost]
    moves = [*lost.values(), *moves, *_dropped(history, dropped, today), *new]
    return history.model_copy(update={"series": [series[key] for key in sorted(series)]}), moves


_Change = tuple[Series, Score, Tally]
"""A series, an earlier score of it, and its tally now."""


def _named(identities: Collection[Identity], names: Collection[str]) -> set[tuple[str, ...]]:
    """The benchmark, sweep and entry of each row that is named as `sweep` or `sweep/entry`."""
    found: set[tuple[str, ...]] = set()
    for name in names:
        if not (own := {it[:3] for it in identities if name in (it[1], "/".join(it[1:3]))}):
            listed = "".join(sorted({f"\n  {it[1]}/{it[2]}" for it in identities}))
            raise InputError(f"--accept {name}: give a sweep's name, or one of:{listed}")
        found |= own
    return found


def _nights(
    last: Series | None,
    row: LeaderboardRow,
    attempts: Mapping[str, Attempt],
    now: Tally,
    today: date,
) -> dict[date, float]:
    """A score that has not changed gains a night only from a run, where attempts are known."""
    day = confirmed_on(row, attempts)
    if not last:
        return {day or today: now.share}
    if row.contender.sweep not in attempts or last.recent[-1].tally(now).outcome != now.outcome:
        day = today
    return last.nights | {day: now.share} if day and day >= max(last.nights) else last.nights


def _highest(scores: Sequence[Score], like: Tally) -> Score:
    return max(scores, key=lambda score: score.tally(like).share)


def _tested(changes: Sequence[_Change], drop: Verdict) -> list[ScoreChange]:
    """The moves of the scores that differ, with Bonferroni's correction for their number."""
    pairs = [(each, score.day, score.tally(now), now) for each, score, now in changes]
    pairs = [pair for pair in pairs if pair[2].outcome != pair[3].outcome]
    comparisons = len({(before.outcome, now.outcome) for *_, before, now in pairs})
    moves = []
    for each, since, before, now in pairs:
        gap = paired_difference(now, before)
        real = gap.corrected(comparisons) < ALPHA
        verdict: Verdict = "within noise" if not real else drop if gap.mean < 0 else "gain"
        moves.append(
            ScoreChange(each.identity, each.benchmark, verdict, before.share, now.share, since, gap)
        )
    return moves


def _baselines(recent: Sequence[Score], now: Tally, today: date) -> list[Score]:
    """Today's other scores count as well as yesterday's, so regenerating hides no drop."""
    yesterday = [score for score in recent if score.day != today][-1:]
    return yesterday + [
        score for score in recent if score.day == today and score.tally(now).outcome != now.outcome
    ]


def _lost(
    rows: Mapping[Identity, tuple[Table, LeaderboardRow]],
    absent: Collection[Series],
    attempts: Mapping[str, Attempt],
) -> dict[tuple[str, ...], ScoreChange]:
    """The entries that their sweeps still list, and that had a score but have none now."""
    earlier = {each.identity[:3]: each for each in absent if not each.loss_accepted}
    lost: dict[tuple[str, ...], ScoreChange] = {}
    for identity, (table, row) in rows.items():
        attempt, each = attempts.get(row.contender.sweep), earlier.get(identity[:3])
        since, before = max(each.nights.items()) if each else (confirmed_on(row, attempts), None)
        if since and not row.scores and not (attempt and attempt.running):
            name = table.benchmark.name
            lost[identity[:3]] = ScoreChange(identity, name, "results lost", before, since=since)
    return lost


def _dropped(history: History, absent: Sequence[Series], today: date) -> list[ScoreChange]:
    """The other series that had a score last night, or earlier today."""
    days = (score.day for each in history.series for score in each.recent if score.day < today)
    last_night = max(days, default=today)
    moves = []
    for each in absent:
        if each.recent[-1].day >= last_night:
            day, score = max(each.nights.items())
            moves.append(
                ScoreChange(each.identity, each.benchmark, "no longer scored", score, since=day)
            )
    return moves


Move = ScoreChange
