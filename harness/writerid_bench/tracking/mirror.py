"""Bringing MLflow into line with a sweep's results. Doing it twice changes nothing.

A server has no lock and no unique key, so two drivers can each create the same run. Whoever
creates runs therefore looks again afterwards, and every driver keeps the same one of any twins.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.tracking import tags
from writerid_bench.tracking.changes import change_for, contradicts, settled
from writerid_bench.tracking.runs import Run, child_runs, entry_plans, parent_run
from writerid_bench.tracking.store import Change, Store, StoredRun
from writerid_bench.workspace.locks import DriverLock

LOOKS = 3
"""Two drivers with different results could otherwise correct each other for ever."""

Status = Literal["RUNNING", "FINISHED", "KILLED"]


class Mirror:
    """One update. `status` goes to the runs that are neither complete nor failed."""

    def __init__(
        self,
        store: Store,
        board: Scoreboard,
        driver: DriverLock,
        status: Status,
        out_of_time: Callable[[], bool] = lambda: False,
        *,
        pictures: bool = False,
    ) -> None:
        self._store, self._board, self._driver, self._status = store, board, driver, status
        self._out_of_time, self._pictures = out_of_time, pictures
        self._identity = tags.sweep_identity(board.record.name)
        self._experiment, self._cut_short = "", False
        self._stored: dict[str, StoredRun] = {}

    def update(self) -> None:
        children = list(child_runs(self._board, pictures=self._pictures))
        with self._store.lock:
            self._experiment = self._store.experiment(self._board.record.benchmark.name)
            self._look()
            deleted = {identity for identity, run in self._stored.items() if run.deleted}
            parent = parent_run(self._board, (r for r in children if r.identity not in deleted))
            self._open(parent)
            for _ in range(LOOKS):
                if not self._write(children, self._stored[self._identity].id):
                    break
                self._look()
            # After its children, so that a FINISHED sweep has them all.
            if not self._cut_short:
                self._write([parent], None)
            if self._status != "RUNNING":
                self._tidy({run.identity for run in (parent, *children)})

    def _look(self) -> None:
        """Find this sweep's runs, with those that a user has deleted, and discard twins."""
        runs = self._store.runs(tags.IDENTITY, self._identity)
        self._stored = {}
        for run in sorted(runs, key=lambda run: (run.deleted, run.started, run.id)):
            if run.experiment != self._experiment:
                continue
            if tags.REPLACED not in run.tags and run.tags[tags.IDENTITY] not in self._stored:
                self._stored[run.tags[tags.IDENTITY]] = run
            elif not run.deleted:
                self._store.discard(run)
        if parent := self._stored.get(self._identity):
            # The sweep has since run on another benchmark, and readers take the latest written.
            others = (run for run in runs if run.tags[tags.IDENTITY] == self._identity)
            written = parent.tags.get(tags.WRITTEN, "")
            if any(not r.deleted and r.tags.get(tags.WRITTEN, "") > written for r in others):
                self._stored[self._identity] = replace(
                    parent, tags=parent.tags | {tags.CONTENT: ""}
                )

    def _open(self, parent: Run) -> None:
        """Children need the id of a parent that will last."""
        change = self._change(parent, None)
        if change and not change.stored:
            self._store.write(self._experiment, [replace(change, status="RUNNING")])
            self._look()

    def _write(self, runs: Sequence[Run], parent: str | None) -> bool:
        """Whether any run was created."""
        created = False
        for start in range(0, len(runs), self._store.batch):
            if start and self._out_of_time():
                self._cut_short = True
                return False
            batch = (self._change(run, parent) for run in runs[start : start + self._store.batch])
            if changes := list(filter(None, batch)):
                self._store.write(self._experiment, changes)
                created |= any(change.stored is None for change in changes)
        return created

    def _change(self, run: Run, parent: str | None) -> Change | None:
        state = "FAILED" if run.traceback else "FINISHED" if run.complete else self._status
        stored = self._stored.get(run.identity)
        if stored and settled(stored, run, parent, state):
            return None
        metrics = run.metrics()
        if stored and contradicts(stored, metrics):
            if self._status == "RUNNING":
                # It may yet come to the same scores.
                return None
            self._store.discard(stored)
            stored = None
        return change_for(stored, run, metrics, parent, state, self._driver.name)

    def _tidy(self, wanted: set[str]) -> None:
        """Of the runs that the sweep dropped, a configuration stays true but an entry does not."""
        plans = entry_plans(self._board.record)
        for identity, run in self._stored.items():
            if identity not in wanted and not run.deleted:
                # An entry with nothing to show here may be whole in another workspace.
                if run.tags[tags.KIND] == "entry" and run.tags.get(tags.PLAN) != plans.get(
                    identity
                ):
                    self._store.discard(run)
                else:
                    self._store.close(run)
        for run in self._store.runs(tags.DRIVER, self._driver.family, running=True):
            if self._driver.may_close(run.tags[tags.DRIVER]):
                self._store.close(run)
