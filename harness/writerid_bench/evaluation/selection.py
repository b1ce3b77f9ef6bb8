"""Nested selection: each fold's winner is chosen on that fold's validation part alone."""

from collections.abc import Iterable
from dataclasses import dataclass

from writerid_bench.evaluation.metrics import validation_top1
from writerid_bench.results.record import (
    ConfigurationRecord,
    EntryRecord,
    Failure,
    SweepRecord,
    TrialRecord,
)
from writerid_bench.results.result import Result
from writerid_bench.results.workspace import Workspace


@dataclass(frozen=True)
class Standing:
    """What a configuration or an entry has to show under one test warp."""

    folds: dict[int, list[Result]]
    """A result for each seed, in the folds that are done."""
    complete: bool
    failures: list[tuple[TrialRecord, Failure]]

    @property
    def results(self) -> list[Result]:
        return [result for seeds in self.folds.values() for result in seeds]


class Scoreboard:
    """A sweep's record joined to whichever of its results exist. A warp is its index in it."""

    def __init__(self, record: SweepRecord, workspace: Workspace) -> None:
        self.record, self.workspace = record, workspace
        trials = record.trials()
        self.results = workspace.results(each for trial in trials for each in trial.results)
        self.failures = workspace.failures(t.key for t in trials if not self._done([t]))

    def winners(self, entry: EntryRecord) -> dict[int, ConfigurationRecord]:
        """Each fold's best, among the configurations that have a result for every seed there."""
        winners = {}
        for fold in range(self.record.benchmark.folds):
            rivals = [
                (validation_top1(results), configuration)
                for configuration in entry.configurations
                if (results := self._validated(_in_fold(configuration.trials, fold)))
            ]
            if rivals:
                winners[fold] = max(rivals, key=lambda rival: rival[0])[1]
        return winners

    def recommended(self, entry: EntryRecord) -> ConfigurationRecord | None:
        """The configuration with the best mean validation, over the folds that all have run."""
        folds = self.of_entry(entry, 0).folds
        if not folds:
            return None
        return max(
            entry.configurations,
            key=lambda c: validation_top1(self._validated(t for t in c.trials if t.fold in folds)),
        )

    def of_configuration(self, configuration: ConfigurationRecord, warp: int) -> Standing:
        everywhere = dict.fromkeys(range(self.record.benchmark.folds), configuration)
        return self._standing(everywhere, configuration.trials, warp)

    def of_entry(self, entry: EntryRecord, warp: int) -> Standing:
        """The winners' results. A fold counts only once every rival in it has run."""
        return self._standing(self.winners(entry), list(entry.trials()), warp)

    def _standing(
        self, shown: dict[int, ConfigurationRecord], trials: list[TrialRecord], warp: int
    ) -> Standing:
        folds = {
            fold: [self.results[t.results[warp]] for t in _in_fold(configuration.trials, fold)]
            for fold, configuration in shown.items()
            if all(t.results[warp] in self.results for t in _in_fold(trials, fold))
        }
        failures = [(t, self.failures[t.key]) for t in trials if t.key in self.failures]
        return Standing(folds, len(folds) == self.record.benchmark.folds, failures)

    def _validated(self, trials: Iterable[TrialRecord]) -> list[Result]:
        """A result of each trial, or none at all. Every test warp holds the same validation."""
        found = [[self.results[i] for i in t.results if i in self.results] for t in trials]
        return [results[0] for results in found] if all(found) else []

    def _done(self, trials: Iterable[TrialRecord]) -> bool:
        return all(each in self.results for trial in trials for each in trial.results)


def _in_fold(trials: Iterable[TrialRecord], fold: int) -> list[TrialRecord]:
    return [trial for trial in trials if trial.fold == fold]
