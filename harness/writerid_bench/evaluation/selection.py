"""Nested selection: each fold's winner is chosen on that fold's validation part alone."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from writerid_bench.errors import InputError
from writerid_bench.evaluation.metrics import validation_top1
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.trials.keys import Code
from writerid_bench.workspace.records import (
    ConfigurationRecord,
    EntryRecord,
    Failure,
    SweepRecord,
    TrialRecord,
    point_name,
)
from writerid_bench.workspace.results import Result
from writerid_bench.workspace.workspace import Workspace


@dataclass(frozen=True)
class FoldResults:
    """The results and failures of a configuration or an entry under one test warp."""

    folds: dict[int, list[Result]]
    """A result for each seed, in the folds that are done."""
    complete: bool
    failures: list[tuple[TrialRecord, Failure]]

    @property
    def results(self) -> list[Result]:
        """The results of all finished folds and seeds."""
        return [result for seeds in self.folds.values() for result in seeds]


def standard_results(by_warp: Mapping[Warp, FoldResults]) -> FoldResults | None:
    """Pool the results under the standard conditions, or return None unless all were asked for.

    A fold is done once every condition is. The conditions test the same samples, as seeds do, so
    whatever averages the seeds also takes the mean over the conditions.
    """
    if not by_warp.keys() >= {*STANDARD_CONDITIONS}:
        return None
    parts = [by_warp[condition] for condition in STANDARD_CONDITIONS]
    folds = {
        fold: [result for part in parts for result in part.folds[fold]]
        for fold in parts[0].folds
        if all(fold in part.folds for part in parts)
    }
    return FoldResults(folds, all(part.complete for part in parts), parts[0].failures)


class Scoreboard:
    """A sweep's record joined to its stored results. A warp is given by its index in the record."""

    def __init__(self, record: SweepRecord, workspace: Workspace) -> None:
        self.record, self.workspace = record, workspace
        trials = [*record.trials(), *record.control.trials()]
        self.results = workspace.results(each for trial in trials for each in trial.results)
        unfinished = (t for t in trials if any(each not in self.results for each in t.results))
        self.failures = workspace.failures(trial.key for trial in unfinished)

    def winners(self, entry: EntryRecord) -> dict[int, ConfigurationRecord]:
        """Return the best configuration of each fold whose trials have ended. Failures lose."""
        winners = {}
        for fold in range(self.record.benchmark.folds):
            trials = _in_fold(entry.trials(), fold)
            ended = all(trial.key in self.failures or self._validated([trial]) for trial in trials)
            if ended and fold not in entry.searching:
                winners[fold] = self._best(entry, {fold})
        return {fold: winner for fold, winner in winners.items() if winner}

    def recommended(self, entry: EntryRecord) -> ConfigurationRecord | None:
        """Return the configuration with the best mean validation over the decided folds.

        After adaptive search the folds have tried different ones, so it is the best fold winner.
        """
        winners = self.winners(entry)
        if not entry.adaptive:
            return self._best(entry, winners.keys())
        scores = {
            fold: validation_top1(self._validated(_in_fold(winner.trials, fold)))
            for fold, winner in winners.items()
        }
        return winners[max(scores, key=scores.__getitem__)] if scores else None

    def of_configuration(self, configuration: ConfigurationRecord, warp: int) -> FoldResults:
        """Return one configuration's results in every fold, under one test warp."""
        everywhere = dict.fromkeys(range(self.record.benchmark.folds), configuration)
        return self._fold_results(everywhere, configuration.trials, warp)

    def of_entry(self, entry: EntryRecord, warp: int) -> FoldResults:
        """Return the results of an entry's winner in each fold, under one test warp."""
        return self._fold_results(self.winners(entry), entry.trials(), warp)

    def under_each_warp(self, entry: EntryRecord) -> dict[Warp, FoldResults]:
        """Return the results of an entry's winners, by test warp or condition."""
        winners = self.winners(entry)
        warps = [NO_WARP] if entry is self.record.control else self.record.test_warps
        return {
            warp: self._fold_results(winners, entry.trials(), at) for at, warp in enumerate(warps)
        }

    def _fold_results(
        self, shown: dict[int, ConfigurationRecord], trials: Iterable[TrialRecord], warp: int
    ) -> FoldResults:
        folds = {}
        for fold, configuration in shown.items():
            ids = [trial.results[warp] for trial in _in_fold(configuration.trials, fold)]
            if ids and all(each in self.results for each in ids):
                folds[fold] = [self.results[each] for each in ids]
        failures = [(t, self.failures[t.key]) for t in trials if t.key in self.failures]
        return FoldResults(folds, len(folds) == self.record.benchmark.folds, failures)

    def _best(self, entry: EntryRecord, folds: Container[int]) -> ConfigurationRecord | None:
        """Return the best configuration on those folds' validation. Ties go by plan order."""
        rivals = [
            (results, trials[0].place, configuration)
            for configuration in entry.configurations
            if (trials := [trial for trial in configuration.trials if trial.fold in folds])
            and (results := self._validated(trials))
        ]
        if len(rivals) > 1:
            return max(rivals, key=lambda rival: (validation_top1(rival[0]), -rival[1]))[2]
        return rivals[0][2] if rivals else None

    def _validated(self, trials: Iterable[TrialRecord]) -> list[Result]:
        """Return a result of each trial, or none at all. All warps hold the same validation."""
        found = [[self.results[i] for i in t.results if i in self.results] for t in trials]
        return [results[0] for results in found] if all(found) else []


def _in_fold(trials: Iterable[TrialRecord], fold: int) -> list[TrialRecord]:
    return [trial for trial in trials if trial.fold == fold]


@dataclass(frozen=True)
class SweepEntry:
    """An entry of a sweep's latest record, with the workspace that holds its results."""

    workspace: Workspace
    record: SweepRecord
    entry: EntryRecord

    @property
    def name(self) -> str:
        """The entry's full name, `sweep/entry`."""
        return f"{self.record.name}/{self.entry.name}"

    @property
    def other_names(self) -> set[str]:
        """The entry's shorter names. With shots, they include `entry@5` and `sweep/entry@5`."""
        names = self.entry.name, f"{self.record.sweep}/{self.entry.name}"
        return {*names, *(point_name(name, self.record.benchmark.shots) for name in names)}

    @cached_property
    def board(self) -> Scoreboard:
        """The scoreboard of the entry's sweep."""
        return Scoreboard(self.record, self.workspace)

    def recommended(self) -> ConfigurationRecord:
        """Return the recommended configuration, or raise an InputError if no fold is finished."""
        if not (configuration := self.board.recommended(self.entry)):
            raise InputError(
                f"{self.name} has no finished fold. Run the sweep {self.record.name} again."
            )
        return configuration

    def code(self, configuration: ConfigurationRecord) -> Code:
        """Return the code that computed a configuration's results, of which there must be one."""
        ids = (each for trial in configuration.trials for each in trial.results)
        return next(result.info.code for each in ids if (result := self.workspace.result(each)))


def entries_of(workspace: Workspace) -> list[SweepEntry]:
    """Return the entries of every sweep in a workspace, without the controls."""
    records = workspace.records()
    return [SweepEntry(workspace, record, entry) for record in records for entry in record.entries]


def find_entry(workspace: Workspace, name: str) -> SweepEntry:
    """Find an entry by `sweep/entry` or a shorter name. A control comes after any entry."""
    workspace.require()
    entries = entries_of(workspace)
    controls = [SweepEntry(workspace, record, record.control) for record in workspace.records()]
    for among in (entries, controls):
        found = [each for each in among if each.name == name]
        found = found or [each for each in among if name in each.other_names]
        if len(found) > 1:
            raise InputError(f"'{name}' names several entries. Give one of:{_listed(found)}")
        if found:
            return found[0]
    advice = f"Give one of:{_listed(entries)}" if entries else "Run a sweep first."
    raise InputError(f"There is no entry '{name}' in {workspace.root}. {advice}")


def _listed(entries: list[SweepEntry]) -> str:
    return "".join(f"\n  {each.name}" for each in entries)


def models_in_use(workspace: Workspace) -> set[str]:
    """Return the keys of the fits that `report`, `init_from` or an unfinished entry needs."""
    kept = set()
    for record in workspace.records():
        board = Scoreboard(record, workspace)
        for entry in record.entries:
            winners, recommended = board.winners(entry), board.recommended(entry)
            unfinished = len(winners) < record.benchmark.folds
            kept |= {
                trial.key
                for each in entry.configurations
                for trial in each.trials
                if unfinished or each is recommended or each is winners[trial.fold]
            }
    return kept
