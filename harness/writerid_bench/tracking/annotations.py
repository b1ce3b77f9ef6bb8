"""Marking a sweep's runs as recommended, winning or superseded, and linking them to each other.

These tags depend on other runs, so they are written after the runs, and can change on their own.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import cycle

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.keys import key_of
from writerid_bench.tracking import tags
from writerid_bench.tracking.client import Client, StoredRun
from writerid_bench.tracking.links import page
from writerid_bench.tracking.runs import LONGEST_NAME, LONGEST_VALUE
from writerid_bench.tracking.views import clean_warp, has_views, views_of, write_views
from writerid_bench.workspace.records import ConfigurationRecord, EntryRecord, SweepRecord

SUPERSEDED_NAME = "superseded: "
MARKS = (tags.RECOMMENDED, tags.WON, tags.SUPERSEDED)
LONGEST_LABEL = 200
COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf")
"""For an entry's winners. MLflow's own choice can give two curves of one chart the same colour."""

Tags = dict[str, str]


class Annotations:
    """Writes the marks, descriptions and views of one sweep. `runs` are its runs by identity."""

    def __init__(self, client: Client, board: Scoreboard, runs: Mapping[str, StoredRun]) -> None:
        self._client, self._board, self._record = client, board, board.record
        self._parent = runs[tags.sweep_identity(board.record.name)]
        self._runs = {identity: run for identity, run in runs.items() if not run.deleted}
        self._wanted = defaultdict[str, Tags](dict)
        """The marks and the description that each run should have, by its id."""

    def write(self) -> None:
        """Write whatever differs from what MLflow has."""
        record = self._record
        winners = {entry.name: self._add_entry(entry) for entry in record.entries}
        self._wanted[self._parent.id][tags.DESCRIPTION] = _joined(self._sweep_description())
        for run in self._dropped():
            self._wanted[run.id][tags.SUPERSEDED] = "the sweep or its code has changed"
        for run in self._runs.values():
            _update(self._client, run, self._wanted[run.id])
        views = views_of(self._board, winners)
        write_views(self._client, self._parent.experiment, record.name, views, self._parent.started)

    def _add_entry(self, entry: EntryRecord) -> list[str]:
        """Mark and describe an entry's runs, and return the ids of its winners' unwarped ones."""
        recommended, won = self._board.recommended(entry), self._folds_won(entry)
        for number, warp in enumerate(self._record.test_warps):
            if recommended and (run := self._run_of(recommended, number)):
                self._mark(run, tags.RECOMMENDED, f"for {entry.name}")
            for (winner, folds), colour in zip(won, cycle(COLOURS)):
                if run := self._run_of(winner, number):
                    self._wanted[run.id][tags.COLOUR] = run.tags.get(tags.COLOUR, colour)
                    shared = " " in run.tags.get(tags.ENTRIES, "")
                    self._mark(run, tags.WON, _folds(folds) + f" of {entry.name}" * shared)
            if run := self._runs.get(tags.entry_identity(self._record.name, entry, warp)):
                lines = self._entry_description(entry, number, recommended, won)
                self._wanted[run.id][tags.DESCRIPTION] = _joined(lines)
        clean = clean_warp(self._record)
        return [run.id for winner, _ in won if (run := self._run_of(winner, clean))]

    def _folds_won(self, entry: EntryRecord) -> list[tuple[ConfigurationRecord, list[int]]]:
        won: dict[str, tuple[ConfigurationRecord, list[int]]] = {}
        for fold, winner in self._board.winners(entry).items():
            won.setdefault(winner.key, (winner, []))[1].append(fold)
        return list(won.values())

    def _mark(self, run: StoredRun, name: str, value: str) -> None:
        """Entries that share a configuration each add to its mark."""
        marks = self._wanted[run.id]
        marks[name] = (f"{marks[name]}; {value}" if name in marks else value)[:LONGEST_VALUE]

    def _dropped(self) -> Iterator[StoredRun]:
        """Yield the configurations' runs that the sweep no longer has, and will not draw again."""
        record = self._record
        planned = {
            tags.configuration_identity(record.name, configuration, warp)
            for entry in record.entries
            for configuration in entry.configurations
            for warp in record.test_warps
        }
        searching = {tags.entry_key(record.name, it.name) for it in record.entries if it.searching}
        for identity, run in self._runs.items():
            if run.tags[tags.KIND] == "configuration" and identity not in planned:
                undecided = searching.intersection(run.tags.get(tags.ENTRIES, "").split())
                if tags.SUPERSEDED in run.tags or not undecided:
                    yield run

    def _sweep_description(self) -> Iterator[str]:
        record, warp = self._record, self._record.test_warps[clean_warp(self._record)]
        yield f"[All configurations]({self._view()}), with the best by validation first.\n"
        for entry in record.entries:
            line = f"- {_code(entry.name)}: [configurations]({self._view(entry.name)})"
            run = self._runs.get(tags.entry_identity(record.name, entry, warp))
            yield line + (f", [score and winners]({_page(run)})" if run else "")

    def _entry_description(
        self,
        entry: EntryRecord,
        warp: int,
        recommended: ConfigurationRecord | None,
        won: list[tuple[ConfigurationRecord, list[int]]],
    ) -> Iterator[str]:
        yield (
            "In each fold, this run has the scores of the winner on validation among "
            f"[the entry's configurations]({self._view(entry.name)}).\n"
        )
        if recommended and (run := self._run_of(recommended, warp)):
            yield f"- Recommended: [{_code(recommended.label or entry.name)}]({_page(run)})"
        for winner, folds in won:
            if run := self._run_of(winner, warp):
                links = [f"[{_code(winner.label or entry.name)}]({_page(run)})"]
                links += self._curves_and_pictures(run, winner, folds, warp)
                yield f"- Winner of {_folds(folds)}: {', '.join(links)}"

    def _curves_and_pictures(
        self, run: StoredRun, winner: ConfigurationRecord, folds: list[int], warp: int
    ) -> Iterator[str]:
        board = self._board
        if any(result.info.curves for result in board.of_configuration(winner, warp).results):
            yield f"[curves]({_page(run, 'model-metrics')})"
        trials = [] if self._client.shared else [t for t in winner.trials if t.fold in folds]
        for trial in trials:
            if first := min(board.workspace.pictures(trial.key).glob("*.png"), default=None):
                path = tags.picture_path(trial, first.name).split("/")
                yield f"[pictures]({_page(run, 'artifacts', *path)})"
                return

    def _run_of(self, configuration: ConfigurationRecord, warp: int) -> StoredRun | None:
        name, warps = self._record.name, self._record.test_warps
        return self._runs.get(tags.configuration_identity(name, configuration, warps[warp]))

    def _view(self, *entry: str) -> str:
        key = tags.view_key(self._record.name, *entry)
        return page(self._parent.experiment, viewStateShareKey=key)


def annotate_once(client: Client, record: SweepRecord, parent: StoredRun) -> None:
    """Write a sweep's marks and views if it has none, as in a store of version 0.1.0."""
    if not has_views(client, parent.experiment, record.name):
        found = client.search(tags.IDENTITY, parent.tags[tags.IDENTITY])
        own = (run for run in found if run.experiment == parent.experiment and not run.deleted)
        runs = {run.tags[tags.IDENTITY]: run for run in own}
        Annotations(client, Scoreboard(record, client.workspace), runs).write()


def supersede(client: Client, sweep: str, runs: Iterable[StoredRun]) -> None:
    """Mark the runs that a sweep has left on other benchmarks, and remove its views there."""
    current = [run for run in runs if not run.deleted and tags.SUPERSEDED not in run.tags]
    for experiment in {run.experiment for run in current}:
        write_views(client, experiment, sweep, {})
    for run in current:
        _update(client, run, {tags.SUPERSEDED: "the sweep has since run on another benchmark"})


def _update(client: Client, run: StoredRun, wanted: Tags) -> None:
    """Give a run these marks and no others. A name or a description that a user wrote stays."""
    stored, wanted, removable = run.tags, dict(wanted), list(MARKS)
    name = stored.get(tags.NAME, "")
    if tags.SUPERSEDED in wanted and tags.SUPERSEDED not in stored:
        wanted[tags.NAME] = (SUPERSEDED_NAME + name)[:LONGEST_NAME]
    elif tags.SUPERSEDED in stored and tags.SUPERSEDED not in wanted:
        wanted[tags.NAME] = name.removeprefix(SUPERSEDED_NAME)
    if tags.DESCRIPTION in stored and key_of(stored[tags.DESCRIPTION]) != stored.get(
        tags.DESCRIBED
    ):
        wanted.pop(tags.DESCRIPTION, None)
    elif tags.DESCRIPTION in wanted:
        wanted[tags.DESCRIBED] = key_of(wanted[tags.DESCRIPTION])
    else:
        removable += [tags.DESCRIPTION, tags.DESCRIBED]
    if changed := {key: value for key, value in wanted.items() if stored.get(key) != value}:
        client.log(run, {}, {}, changed)
    for key in removable:
        if key in stored and key not in wanted:
            client.delete_tag(run, key)


def _page(run: StoredRun, *path: str) -> str:
    return page(run.experiment, run.id, *path)


def _folds(folds: list[int]) -> str:
    return f"fold{'s' * (len(folds) > 1)} {', '.join(map(str, folds))}"


def _code(text: str) -> str:
    """Return a user's text as Markdown code, in which nothing is a link, a picture or a tag."""
    return f"`{re.sub(r'[`\\\s]+', ' ', text[:LONGEST_LABEL])}`"


def _joined(lines: Iterable[str]) -> str:
    """Join as many whole lines as a tag holds."""
    text = "\n".join(lines)
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE].rpartition("\n")[0]
