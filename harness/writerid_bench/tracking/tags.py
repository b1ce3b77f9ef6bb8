"""The tags and artifacts by which runs are found and read again."""

from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.stored import Stored
from writerid_bench.workspace.records import ConfigurationRecord, EntryRecord, Failure, TrialRecord

KIND = "writerid.kind"
SWEEP = "writerid.sweep"
TEST_WARP = "writerid.test_warp"
CONDITION = "writerid.condition"
CURVE = "writerid.curve"
CURVE_KEY = "writerid.curve_key"
RECOMMENDED = "writerid.recommended"
WON = "writerid.won"
SUPERSEDED = "writerid.superseded"
NAME = "mlflow.runName"
COLOUR = "mlflow.runColor"
DESCRIPTION = "mlflow.note.content"
DESCRIBED = "writerid.description"
"""A key of the description that a sync wrote. Any other description is a user's."""
PARENT = "mlflow.parentRunId"
USER = "mlflow.user"
ERROR = "writerid.error"
RECORD = "writerid.record"
IDENTITY = "writerid.identity"
"""A key of the sweep, entry or configuration that a run shows. It starts with the sweep's."""
ENTRIES = "writerid.entry_keys"
"""The keys of a run's entries. Keys need no quoting in a search, as names would."""
CONTENT = "writerid.content"
"""A key of all that a run shows. Written last, so that a run cut short is written again."""
PLAN = "writerid.plan"
"""A key of the results that a run is to have."""
DONE = "writerid.results"
"""How many of its planned results a run has."""
WRITTEN = "writerid.written"
DRIVER = "writerid.driver"
REPLACED = "writerid.replaced"
"""Tells a run that a sync deleted from one that a user did."""
ATTEMPT = "writerid.attempt"
"""On a sweep's run in a shared store: how its last attempt ended."""

ATTEMPT_FILE = "attempt.json"
RECORD_FILE = "record.json"
FAILURES_FILE = "failures.json"
RESULTS_FOLDER = "results"


class Failures(Stored):
    """The content of `failures.json`: a sweep's failures by their trials' keys."""

    trials: dict[str, Failure]


def sweep_identity(sweep: str) -> str:
    """Return the IDENTITY tag of a sweep's run."""
    return key_of(sweep)


def entry_identity(sweep: str, entry: EntryRecord, warp: Warp) -> str:
    """Return the IDENTITY tag of an entry's run for one test warp."""
    return sweep_identity(sweep) + key_of(entry.name, entry.method, warp)


def configuration_identity(sweep: str, configuration: ConfigurationRecord, warp: Warp) -> str:
    """Return the IDENTITY tag of a configuration's run for one test warp."""
    return sweep_identity(sweep) + key_of(configuration.key, warp)


def entry_key(sweep: str, entry: str) -> str:
    """Return the key that stands for an entry in the ENTRIES tag."""
    return key_of(sweep, entry)[:12]


def curve_key(curve: str) -> str:
    """Return the CURVE_KEY tag of a learning curve's runs, which is also the key of its view."""
    return f"writerid-curve-{key_of(curve)[:12]}"


def picture_path(trial: TrialRecord, name: str) -> str:
    """Return the path of a trial's picture among the artifacts of its configuration's run."""
    return f"pictures/fold_{trial.fold}/seed_{trial.seed}/{name}"


def view_key(sweep: str, *within: str) -> str:
    """Return the key of a sweep's saved view, or of one within it, whose key starts alike."""
    return f"writerid-{key_of(sweep)[:12]}" + (f"-{key_of(*within)[:12]}" if within else "")
