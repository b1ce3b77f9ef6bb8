"""Sweeps' last attempts in a shared MLflow store, where each is a file of its sweep's run."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from writerid_bench.planning.sweep_names import Known
from writerid_bench.tracking import tags
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.records import SweepRecord

if TYPE_CHECKING:
    from writerid_bench.tracking.store import Store, StoredRun


def sweep_runs(store: "Store") -> dict[str, "StoredRun"]:
    """Each sweep's latest run by the sweep's name, unless it is deleted or retired."""
    return {name: run for name, run in _latest(store).items() if not _withdrawn(run)}


def attempt_of(store: "Store", run: "StoredRun") -> Attempt | None:
    if tags.ATTEMPT not in run.tags:
        return None
    attempt = Attempt.parse(store.read(run, tags.ATTEMPT_FILE), Path(tags.ATTEMPT_FILE))
    # That path leads from another workspace.
    origin = attempt.origin and attempt.origin.model_copy(update={"from_workspace": None})
    return attempt.model_copy(update={"origin": origin})


def known_sweeps(store: "Store", asked: Collection[str]) -> dict[str, Known]:
    """The store's sweeps. Only those that asked for one of these names come with their records."""
    known = {}
    for name, run in sweep_runs(store).items():
        attempt, record = attempt_of(store, run), None
        if (attempt.declared if attempt else name) in asked:
            record = SweepRecord.parse(store.read(run, tags.RECORD_FILE), Path(tags.RECORD_FILE))
        known[name] = Known(attempt, record, local=False)
    return known


def publish(store: "Store", attempts: Iterable[Attempt]) -> set[str]:
    """Write the attempts, and return the names of the sweeps that the store has a run for."""
    latest = _latest(store)
    for attempt in attempts:
        run = latest.get(attempt.sweep)
        # Taking its file away is part of retiring a sweep, and must not bring it back.
        if run and not run.deleted and not (_withdrawn(run) and attempt.outcome == "file missing"):
            store.upload(run, {tags.ATTEMPT_FILE: attempt.model_dump_json().encode()})
            store.tag(run, tags.ATTEMPT, attempt.outcome)
    return set(latest)


def retire(store: "Store", name: str) -> None:
    now = datetime.now(UTC)
    publish(store, [Attempt(sweep=name, declared=name, origin=None, time=now, outcome="retired")])


def _latest(store: "Store") -> dict[str, "StoredRun"]:
    """A sweep has a run for each benchmark that it has run on. Deleted ones come last."""
    runs = store.runs(tags.KIND, "sweep")
    whole = [run for run in runs if tags.WRITTEN in run.tags and tags.CONTENT in run.tags]
    whole.sort(key=lambda run: (not run.deleted, run.tags[tags.WRITTEN]))
    return {run.tags[tags.SWEEP]: run for run in whole}


def _withdrawn(run: "StoredRun") -> bool:
    return run.deleted or run.tags.get(tags.ATTEMPT) == "retired"
