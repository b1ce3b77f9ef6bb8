"""The tags and artifacts by which runs are found and read again."""

from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.stored import Stored
from writerid_bench.workspace.records import ConfigurationRecord, EntryRecord, Failure

KIND = "writerid.kind"
SWEEP = "writerid.sweep"
PARENT = "mlflow.parentRunId"
ERROR = "writerid.error"
RECORD = "writerid.record"
IDENTITY = "writerid.identity"
"""The same while a run stands for the same thing. A child's starts with its parent's."""
ENTRIES = "writerid.entry_keys"
"""Of every entry that a run belongs to. Keys need no quoting in a search, as names would."""
CONTENT = "writerid.content"
"""A key of all that a run shows. Written last, so that a run cut short is written again."""
PLAN = "writerid.plan"
"""A key of the results that a run is to have."""
DONE = "writerid.results"
"""How many of them it has."""
WRITTEN = "writerid.written"
DRIVER = "writerid.driver"
REPLACED = "writerid.replaced"
"""Tells a run that the mirror deleted from one that a user did."""
ATTEMPT = "writerid.attempt"
"""On a sweep's run in a shared store: how its last attempt ended."""

ATTEMPT_FILE = "attempt.json"
RECORD_FILE = "record.json"
FAILURES_FILE = "failures.json"
RESULTS_FOLDER = "results"


class Failures(Stored):
    trials: dict[str, Failure]


def sweep_identity(sweep: str) -> str:
    return key_of(sweep)


def entry_identity(sweep: str, entry: EntryRecord, warp: Warp) -> str:
    return sweep_identity(sweep) + key_of(entry.name, entry.method, warp)


def configuration_identity(sweep: str, configuration: ConfigurationRecord, warp: Warp) -> str:
    return sweep_identity(sweep) + key_of(configuration.key, warp)


def entry_key(sweep: str, entry: str) -> str:
    return key_of(sweep, entry)[:12]
