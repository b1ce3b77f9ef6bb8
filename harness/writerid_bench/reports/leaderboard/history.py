"""The leaderboard's score history, and the detection of regressions against it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from writerid_bench.errors import InputError
from writerid_bench.evaluation.statistics import ALPHA, Difference, Tally, paired_difference
from writerid_bench.imaging.conditions import STANDARD
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable, SeriesKey
from writerid_bench.stored import Frozen, Stored
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.records import curve_name


class DailyScore(Frozen):
    """An entry's top-1 on one day, stored by writer so that a later score can be paired with it."""

    day: date
    hits: list[int]
    """How many test samples of each writer were right. The writers' names are not stored."""
    seeds: int
    by_seed: tuple[float, ...] = ()
    """Each seed's top-1. Version 0.1.0 recorded none."""

    def tally(self, like: Tally) -> Tally:
        """Return the score as a tally, with the sample counts of `like`, on the same benchmark."""
        return Tally(np.array(self.hits), like.sizes, self.seeds, self.by_seed)

    def differs_from(self, now: Tally) -> bool:
        """Return whether any writer fares differently in the tally than in this score."""
        return self.tally(now).outcome != now.outcome


class ScoreSeries(Frozen):
    """The scores of one entry over time, on one benchmark and under one test warp.

    The mean over the standard conditions is a series of its own.
    """

    identity: SeriesKey
    benchmark: str
    nights: dict[date, float]
    """The last top-1 of each day on which a run confirmed the score."""
    recent: list[DailyScore]
    """The previous day's last score, and then each different score of the latest day."""
    best: DailyScore | None = None
    """The highest score since the user last accepted a drop."""
    loss_accepted: bool = False
    original: bool = False
    """Whether the site's first page had it."""


class History(Stored):
    """The content of `history.json`: every series of scores that the leaderboard has shown."""

    kind: Literal["writerid-bench leaderboard"]
    series: list[ScoreSeries]
    checksums: dict[str, list[str]] | None = None
    """The SHA-256 values that each other file of the site may have. Version 0.1.0 recorded none."""


NO_HISTORY = History(kind="writerid-bench leaderboard", series=[])

Verdict = Literal[
    "regression",
    "below its best",
    "results lost",
    "gain",
    "not significant",
    "no longer scored",
    "new",
]


@dataclass(frozen=True)
class ScoreChange:
    """How an entry's top-1 differs from an earlier one, and the verdict on that difference."""

    identity: SeriesKey
    benchmark: str
    verdict: Verdict
    before: float | None = None
    now: float | None = None
    since: date | None = None
    difference: Difference | None = None

    @property
    def name(self) -> str:
        """The entry's name, as `sweep/entry`."""
        return self.identity.name

    @property
    def label(self) -> str:
        """The entry's name, and which of its scores changed unless that is its top-1."""
        return self.name + " (standard mean)" * (self.identity.warp == STANDARD)

    @property
    def failed(self) -> bool:
        """Whether the change makes `--fail-on-regression` fail."""
        return self.verdict in ("regression", "below its best", "results lost")


def confirmed_on(row: LeaderboardRow, attempts: Mapping[str, Attempt]) -> date | None:
    """Return the last day on which a run found the row's entry complete, if any run has."""
    attempt = attempts.get(row.sweep)
    time = (attempt.confirmed or {}).get(row.entry.name) if attempt else None
    return time.date() if time else None


def update_history(
    history: History,
    tables: Sequence[LeaderboardTable],
    today: date,
    attempts: Mapping[str, Attempt],
    accepted: Collection[str] = (),
) -> tuple[History, list[ScoreChange]]:
    """Return the history with today's scores added, and the changes, with the worst drop first.

    Each score is tested against its recent scores, which finds a sudden regression, and against
    its best, which finds a slow decline. `accepted` names the sweeps, or the entries as
    `sweep/entry`, whose earlier scores no longer count.
    """
    rows = {row.series_key: row for table in tables for row in table.rows}
    benchmarks = {table.benchmark.key: table.benchmark.name for table in tables}
    reset = _entries_named(rows.keys(), accepted)
    series, new = {each.identity: each for each in history.series}, []
    # An entry comes and goes with its top-1, so its standard mean is never new or lost.
    absent = {key: each for key, each in series.items() if key.warp != STANDARD}
    scored = [(key, row, tally) for row in rows.values() for key, tally in row.series.items()]
    from_recent: list[_ScorePair] = []
    from_best: list[_ScorePair] = []
    for key, row, tally in scored:
        last, hits = absent.pop(key, series.get(key)), tally.hits.tolist()
        score = DailyScore(day=today, hits=hits, seeds=tally.seeds, by_seed=tally.by_seed)
        kept = None if key.any_warp in reset else last
        baselines = _baselines(kept.recent if kept else [], tally, today)
        earlier_best = [kept.best] if kept and kept.best else []
        best = _highest([*earlier_best, *baselines, score], tally)
        series[key] = each = ScoreSeries(
            identity=key,
            benchmark=benchmarks[key.benchmark_key],
            nights=_updated_nights(last, row, attempts, tally, today),
            recent=[*baselines, score],
            best=best,
            original=last.original if last else not history.series,
        )
        if baselines:
            from_recent.append((each, _highest(baselines, tally), tally))
        elif key.warp != STANDARD and (not last or (kept and len(each.nights) == 1)):
            new.append(ScoreChange(key, each.benchmark, "new", now=tally.accuracy))
        from_best.append((each, best, tally))

    changed = _tested_changes(from_recent, "regression")
    for key, change in _tested_changes(from_best, "below its best").items():
        if change.failed and not (key in changed and changed[key].failed):
            changed[key] = change
    changes = sorted(changed.values(), key=lambda change: (change.now or 0) - (change.before or 0))

    for key, each in absent.items():
        if key.any_warp in reset:
            series[key] = absent[key] = each.model_copy(update={"loss_accepted": True})
    lost = _lost_results(rows, benchmarks, absent.values(), attempts)
    dropped = [each for key, each in absent.items() if key.any_warp not in lost]
    changes = [*lost.values(), *changes, *_no_longer_scored(history, dropped, today), *new]
    return history.model_copy(update={"series": [series[key] for key in sorted(series)]}), changes


def marked_as_new(history: History, changes: Sequence[ScoreChange]) -> set[SeriesKey]:
    """Return the entries that the page marks as new, given the updated history and the changes.

    On the site's first day every entry is new, so any that joined after its first page stand out.
    """
    new = {change.identity for change in changes if change.verdict == "new"}
    return new - {each.identity for each in history.series if each.original} or new


_ScorePair = tuple[ScoreSeries, DailyScore, Tally]
"""A series, one of its earlier scores, and the present tally to compare that score with."""


def _entries_named(keys: Collection[SeriesKey], names: Collection[str]) -> set[SeriesKey]:
    """Return the key, for any warp, of each row that `sweep` or `sweep/entry` names.

    A learning curve's name stands for all its points.
    """

    def named(key: SeriesKey) -> set[str]:
        sweeps = key.sweep, curve_name(key.sweep)
        return {*sweeps, *(f"{sweep}/{key.entry}" for sweep in sweeps)}.intersection(names)

    for name in names:
        if not any(name in named(key) for key in keys):
            listed = "".join(sorted({f"\n  {key.name}" for key in keys}))
            raise InputError(f"--accept {name}: give a sweep's name, or one of:{listed}")
    return {key.any_warp for key in keys if named(key)}


def _updated_nights(
    last: ScoreSeries | None,
    row: LeaderboardRow,
    attempts: Mapping[str, Attempt],
    now: Tally,
    today: date,
) -> dict[date, float]:
    """Add the present score to a series' nights.

    If the sweep's runs are on record, an unchanged score gains a night only from a run.
    """
    day = confirmed_on(row, attempts)
    if not last:
        return {day or today: now.accuracy}
    if row.sweep not in attempts or last.recent[-1].differs_from(now):
        day = today
    return last.nights | {day: now.accuracy} if day and day >= max(last.nights) else last.nights


def _highest(scores: Sequence[DailyScore], like: Tally) -> DailyScore:
    return max(scores, key=lambda score: score.tally(like).accuracy)


def _tested_changes(pairs: Sequence[_ScorePair], drop: Verdict) -> dict[SeriesKey, ScoreChange]:
    """Test the scores that differ, with Bonferroni's correction. `drop` is a fall's verdict."""
    pairs = [(each, score, now) for each, score, now in pairs if score.differs_from(now)]
    comparisons = len({(score.tally(now).outcome, now.outcome) for _, score, now in pairs})
    changes = {}
    for each, score, now in pairs:
        gap = paired_difference(now, before := score.tally(now))
        significant = gap.corrected(comparisons) < ALPHA
        moved: Verdict = drop if gap.mean < 0 else "gain"
        verdict: Verdict = moved if significant else "not significant"
        changes[each.identity] = ScoreChange(
            each.identity, each.benchmark, verdict, before.accuracy, now.accuracy, score.day, gap
        )
    return changes


def _baselines(recent: Sequence[DailyScore], now: Tally, today: date) -> list[DailyScore]:
    """Return yesterday's last score and today's other scores, so regenerating hides no drop."""
    yesterday = [score for score in recent if score.day != today][-1:]
    return yesterday + [score for score in recent if score.day == today and score.differs_from(now)]


def _lost_results(
    rows: Mapping[SeriesKey, LeaderboardRow],
    benchmarks: Mapping[str, str],
    absent: Collection[ScoreSeries],
    attempts: Mapping[str, Attempt],
) -> dict[SeriesKey, ScoreChange]:
    """Find the entries that their sweeps still list, and that had a score but have none now."""
    earlier = {each.identity.any_warp: each for each in absent if not each.loss_accepted}
    lost = {}
    for key, row in rows.items():
        attempt, each = attempts.get(row.sweep), earlier.get(key.any_warp)
        since, before = max(each.nights.items()) if each else (confirmed_on(row, attempts), None)
        if since and not row.scores and not (attempt and attempt.running):
            name = benchmarks[key.benchmark_key]
            lost[key.any_warp] = ScoreChange(key, name, "results lost", before, since=since)
    return lost


def _no_longer_scored(
    history: History, absent: Sequence[ScoreSeries], today: date
) -> list[ScoreChange]:
    """Find the absent series that had a score last night, or earlier today."""
    days = (score.day for each in history.series for score in each.recent if score.day < today)
    last_night = max(days, default=today)
    changes = []
    for each in absent:
        if each.recent[-1].day >= last_night:
            day, score = max(each.nights.items())
            changes.append(
                ScoreChange(each.identity, each.benchmark, "no longer scored", score, since=day)
            )
    return changes
