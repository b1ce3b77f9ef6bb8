"""Bringing MLflow into line with a sweep's results. Syncing twice changes nothing.

A server has no lock and no unique key, so two drivers can each create the same run. A driver that
creates runs therefore searches again afterwards, and every driver keeps the oldest duplicate.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.keys import key_of
from writerid_bench.tracking import tags
from writerid_bench.tracking.annotations import Annotations, supersede
from writerid_bench.tracking.client import Client, Metrics, StoredRun, connected
from writerid_bench.tracking.runs import FIT_SECONDS, WantedRun, child_runs, entry_plans, parent_run
from writerid_bench.workspace.locks import DriverLock
from writerid_bench.workspace.records import EntryRecord, SweepRecord
from writerid_bench.workspace.workspace import Workspace

MAX_ROUNDS = 3
"""Two drivers with different results could otherwise correct each other for ever."""

Status = Literal["RUNNING", "FINISHED", "KILLED"]


class SweepSync:
    """One sync of a sweep, which writes only what differs from the runs that MLflow has.

    Runs that are neither complete nor failed get `status`. Once `out_of_time` returns true, no
    further child run is written, and runs that are still open are closed.
    """

    def __init__(
        self,
        client: Client,
        board: Scoreboard,
        driver: DriverLock,
        status: Status,
        out_of_time: Callable[[], bool] = lambda: False,
    ) -> None:
        self._client, self._board, self._driver, self._status = client, board, driver, status
        self._out_of_time = out_of_time
        self._identity = tags.sweep_identity(board.record.name)
        self._experiment = ""
        self._stored: dict[str, StoredRun] = {}
        self._written: dict[str, StoredRun] = {}
        """The runs that have been written since the last search, with their tags as they are."""
        self._elsewhere: list[StoredRun] = []
        """The sweep's runs on other benchmarks."""

    def run(self) -> None:
        """Write the sweep's run and its children. Only the workspace's own store gets pictures."""
        children = list(child_runs(self._board, pictures=not self._client.shared))
        with self._client.lock:
            self._experiment = self._client.experiment_id(self._board.record.benchmark.name)
            self._search()
            deleted = {identity for identity, run in self._stored.items() if run.deleted}
            parent = parent_run(self._board, (r for r in children if r.identity not in deleted))
            # Children need the id of a parent that will last.
            if self._write(parent, None, only_if_new=True):
                self._search()
            # The parent ends after its children, so that a FINISHED sweep has them all.
            if self._write_children(children):
                self._annotate(parent)
                self._write(parent, None)
            if self._status != "RUNNING":
                self._close_leftovers({run.identity for run in (parent, *children)})

    def _search(self) -> None:
        """Find this sweep's runs, with those that a user has deleted, and discard duplicates."""
        runs = self._client.search(tags.IDENTITY, self._identity)
        self._stored, self._written = {}, {}
        self._elsewhere = [run for run in runs if run.experiment != self._experiment]
        for run in sorted(runs, key=lambda run: (run.deleted, run.started, run.id)):
            if run.experiment != self._experiment:
                continue
            if tags.REPLACED not in run.tags and run.tags[tags.IDENTITY] not in self._stored:
                self._stored[run.tags[tags.IDENTITY]] = run
            elif not run.deleted:
                self._client.discard(run)
        if parent := self._stored.get(self._identity):
            # The sweep has since run on another benchmark, and readers take the latest written.
            others = (run for run in runs if run.tags[tags.IDENTITY] == self._identity)
            written = parent.tags.get(tags.WRITTEN, "")
            if any(not r.deleted and r.tags.get(tags.WRITTEN, "") > written for r in others):
                outdated = parent.tags | {tags.CONTENT: ""}
                self._stored[self._identity] = replace(parent, tags=outdated)

    def _write_children(self, children: Sequence[WantedRun]) -> bool:
        """Write the child runs, and return whether there was time for them all."""
        for _ in range(MAX_ROUNDS):
            parent, created = self._stored[self._identity].id, False
            for child in children:
                if self._out_of_time():
                    return False
                created |= self._write(child, parent)
            # A SQLite store's lock rules out duplicates.
            if not created or self._client.address.file:
                break
            self._search()
        return True

    def _annotate(self, parent: WantedRun) -> None:
        """A workspace with fewer of the results would take marks away, so it writes none."""
        if not _is_ahead(self._stored[self._identity], parent, None):
            Annotations(self._client, self._board, self._stored | self._written).write()
            supersede(self._client, self._board.record.name, self._elsewhere)

    def _write(self, run: WantedRun, parent: str | None, *, only_if_new: bool = False) -> bool:
        """Make MLflow's run equal `run`, and return whether that took a new one."""
        status = "FAILED" if run.traceback else "FINISHED" if run.complete else self._status
        stored, content = self._stored.get(run.identity), key_of(run.content, parent)
        if stored and (stored.deleted or _is_ahead(stored, run, parent)):
            return False
        if stored and (stored.tags.get(tags.CONTENT), stored.status) == (content, status):
            return False
        metrics = run.metrics()
        if stored and _contradicts(stored, metrics):
            if self._status == "RUNNING":
                # The sweep may yet come to the same scores.
                return False
            # MLflow cannot take a metric back.
            self._client.discard(stored)
            stored = None
        if stored and only_if_new:
            return False

        wanted = run.all_tags() | ({tags.PARENT: parent} if parent else {})
        wanted[tags.DRIVER] = self._driver.name
        wanted[tags.WRITTEN] = datetime.now(UTC).isoformat(timespec="milliseconds")
        target = stored or self._client.create_run(self._experiment, wanted)
        self._add_missing(target, run, metrics, wanted | {tags.CONTENT: content})
        self._client.set_status(target, "RUNNING" if only_if_new else status)
        self._written[run.identity] = replace(target, tags=target.tags | wanted)
        return not stored

    def _add_missing(
        self, stored: StoredRun, run: WantedRun, metrics: Metrics, wanted: dict[str, str]
    ) -> None:
        if stored.tags.get(tags.CONTENT) != wanted[tags.CONTENT]:
            self._client.upload(stored, run.files())
        if tags.ERROR in stored.tags and not run.traceback:
            self._client.upload(stored, {"traceback.txt": b"The failed trials have since run.\n"})
            self._client.delete_tag(stored, tags.ERROR)
        self._client.log(
            stored,
            {name: series for name, series in metrics.items() if name not in stored.metrics},
            {key: value for key, value in run.params.items() if key not in stored.params},
            {key: value for key, value in wanted.items() if stored.tags.get(key) != value},
        )

    def _close_leftovers(self, wanted: set[str]) -> None:
        """Deal with the runs that the sweep has dropped, and those that dead drivers left open."""
        plans = entry_plans(self._board.record)
        for identity, run in self._stored.items():
            if identity in wanted or run.deleted:
                continue
            # A dropped configuration's scores stay true, but an entry's hold only for its plan.
            # An entry with nothing to show here may be complete in another workspace.
            if run.tags[tags.KIND] == "entry" and run.tags.get(tags.PLAN) != plans.get(identity):
                self._client.discard(run)
            else:
                self._client.mark_killed(run)
        for run in self._client.search(tags.DRIVER, self._driver.prefix, running=True):
            if self._driver.may_close(run.tags[tags.DRIVER]):
                self._client.mark_killed(run)


def attach_files(
    files: Mapping[str, bytes],
    folder: str,
    record: SweepRecord,
    entry: EntryRecord,
    workspace: Workspace,
    uri: str | None = None,
) -> None:
    """Store files in a folder of artifacts of the entry's run for the sweep's first test warp.

    Without a `uri`, that run is in the workspace's own store. Any trouble is an InputError.
    """
    if not uri and not os.access(workspace.root, os.W_OK):
        raise InputError(f"The workspace {workspace.root} is read-only.")
    with connected(uri, workspace) as client:
        identity = tags.entry_identity(record.name, entry, record.test_warps[0])
        found = client.search(tags.IDENTITY, identity)
        experiment = found and client.experiment_id(record.benchmark.name)
        runs = [run for run in found if run.experiment == experiment and not run.deleted]
        if not runs:
            raise InputError(
                f"{client.address.public} has no run for {record.name}/{entry.name}. Run the sweep "
                "again, or restore the run if it was deleted."
            )
        client.upload(runs[0], {f"{folder}/{name}": content for name, content in files.items()})


def _is_ahead(stored: StoredRun, run: WantedRun, parent: str | None) -> bool:
    """Syncing never removes a result that another workspace uploaded for the same plan."""
    same = (stored.tags.get(tags.PLAN), stored.tags.get(tags.PARENT))
    if same != (run.own_tags[tags.PLAN], parent):
        return False
    return int(stored.tags[tags.DONE]) > int(run.own_tags[tags.DONE])


def _contradicts(stored: StoredRun, metrics: Metrics) -> bool:
    """Times are left out, since they differ wherever the same results are computed again."""
    latest = {name: series[max(series)] for name, series in metrics.items()}
    return any(
        name not in latest or (latest[name] != value and name != FIT_SECONDS)
        for name, value in stored.metrics.items()
    )
