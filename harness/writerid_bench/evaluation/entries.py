"""Finding a workspace's entries by the names that users give them."""

from dataclasses import dataclass
from functools import cached_property

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.results.provenance import Code
from writerid_bench.results.record import ConfigurationRecord, EntryRecord, SweepRecord
from writerid_bench.results.workspace import Workspace


@dataclass(frozen=True)
class SweepEntry:
    """An entry of a sweep's latest record."""

    workspace: Workspace
    record: SweepRecord
    entry: EntryRecord

    @property
    def name(self) -> str:
        return f"{self.record.name}/{self.entry.name}"

    @cached_property
    def board(self) -> Scoreboard:
        return Scoreboard(self.record, self.workspace)

    def recommended(self) -> ConfigurationRecord:
        if not (configuration := self.board.recommended(self.entry)):
            raise InputError(
                f"{self.name} has no finished fold. Run the sweep {self.record.name} again."
            )
        return configuration

    def code(self, configuration: ConfigurationRecord) -> Code:
        """The code that computed a configuration's results, of which there must be one."""
        ids = (each for trial in configuration.trials for each in trial.results)
        return next(result.info.code for each in ids if (result := self.workspace.result(each)))


def entries_of(workspace: Workspace) -> list[SweepEntry]:
    records = workspace.records()
    return [SweepEntry(workspace, record, entry) for record in records for entry in record.entries]


def find_entry(workspace: Workspace, name: str) -> SweepEntry:
    """By `sweep/entry`, or else by the entry's name alone. A control comes after any entry."""
    workspace.require()
    entries = entries_of(workspace)
    controls = [SweepEntry(workspace, record, record.control) for record in workspace.records()]
    for among in (entries, controls):
        found = [each for each in among if each.name == name]
        found = found or [each for each in among if each.entry.name == name]
        if len(found) > 1:
            raise InputError(f"'{name}' names several entries. Give one of:{_listed(found)}")
        if found:
            return found[0]
    advice = f"Give one of:{_listed(entries)}" if entries else "Run a sweep first."
    raise InputError(f"There is no entry '{name}' in {workspace.root}. {advice}")


def _listed(entries: list[SweepEntry]) -> str:
    return "".join(f"\n  {each.name}" for each in entries)
