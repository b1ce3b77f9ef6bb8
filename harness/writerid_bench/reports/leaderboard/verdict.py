"""The sentences that say who leads a table, by how much, and whether that lead is significant."""

from collections.abc import Sequence
from dataclasses import dataclass

from writerid_bench.evaluation.statistics import TWO_SEEDS_NOTE, seeds_note
from writerid_bench.reports.formatting import abridged, listed, one_line, percent
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable

_EDGE = "\0"
"""Stands on both sides of a name while a sentence is put together. No name holds it."""


@dataclass(frozen=True)
class TableVerdict:
    """A table's verdict. Each text is a list of pieces, of which every second is a name.

    A page sets the names apart, so that one in Arabic does not reorder the figures around it.
    """

    lead: list[str]
    seeds: list[str]
    """Any warning that too few seeds have measured some ranked entries' spread."""

    def __str__(self) -> str:
        return " ".join("".join(pieces) for pieces in (self.lead, self.seeds) if pieces)


def verdict_of(table: LeaderboardTable) -> TableVerdict:
    """Return a table's verdict, which is empty if it has no ranked row."""
    if not (ranked := table.ranked):
        return TableVerdict([], [])
    lead = _lead(ranked, table.score)
    if table.control and table.control.scores:
        control = percent(table.control.scores.top1.mean)
        if ranked[0].below_control:
            lead += f" No entry reaches the control, which scores {control}."
        elif len(ranked) == 1 and not table.warp.alpha:
            lead += f" The control scores {control}."
    tallies = {row: row.ranked_by for row in ranked if row.ranked_by}
    unmeasured = [row for row, it in tallies.items() if it.seeds_unmeasured]
    notes = [seeds_note(abridged(_names(unmeasured)))]
    notes += [TWO_SEEDS_NOTE] * any(it.seed_sd and len(it.by_seed) == 2 for it in tallies.values())
    seeds = " ".join(notes).replace("`", "").strip()
    return TableVerdict(lead.split(_EDGE), seeds.split(_EDGE) if seeds else [])


def _lead(ranked: Sequence[LeaderboardRow], score: str) -> str:
    best, *others = (row.ranked_by.accuracy for row in ranked if row.ranked_by)
    leader, top = _listed(ranked[:1]), f"a {score} of {percent(best)}"
    if not others:
        return f"{leader} is the only ranked entry, with {top}."
    if (second := ranked[1]).rank == 1:
        return f"{_listed([row for row in ranked if row.rank == 1])} share the lead, with {top}."
    gap = percent(best - others[0]) if best - others[0] >= 0.0005 else "less than 0.1"
    lead = f"{leader} leads with {top}, {gap} points ahead of {_listed([second])}."
    if second.tied:
        return f"{lead} The lead is not significant ({_p_text(second)})."
    # A row that varies more can be tied with the leader although a better one is not.
    tied = [row for row in ranked[2:] if row.tied]
    but = f", but the lead over {_listed(tied)} is not" if tied else ""
    return f"{lead} The lead is significant ({_p_text(second)}){but}."


def _p_text(row: LeaderboardRow) -> str:
    return "p < 0.001" if (row.p or 0) < 0.001 else f"p = {row.p:.3f}"


def _names(rows: Sequence[LeaderboardRow]) -> list[str]:
    return [f"{_EDGE}{one_line(row.name)}{_EDGE}" for row in rows]


def _listed(rows: Sequence[LeaderboardRow]) -> str:
    return listed(_names(rows))
