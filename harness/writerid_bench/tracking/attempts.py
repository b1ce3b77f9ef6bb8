"""Recording how each sweep's last attempt ended, in the workspace and in a shared MLflow store.

In a shared store, an attempt is an artifact of its sweep's run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

import psutil
from filelock import FileLock

from writerid_bench.config.loading import Request
from writerid_bench.planning.sweep_names import Claim, Known, assign_names
from writerid_bench.tracking import tags
from writerid_bench.tracking.client import Client, StoredRun
from writerid_bench.workspace.attempts import Attempt, Outcome
from writerid_bench.workspace.records import SweepRecord, curve_name
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from writerid_bench.tracking.tracker import Tracker


class AttemptLog:
    """Names the sweeps of a `run` command and records their attempts. Making one writes nothing."""

    def __init__(
        self, requests: Sequence[Request], workspace: Workspace, tracker: "Tracker"
    ) -> None:
        self._workspace, self._tracker = workspace, tracker
        self._claims = [Claim(request, workspace) for request in requests]
        self._never_ran: list[str] = []
        """Sweeps with an attempt but no record, whose files are gone or about to be tried again."""
        self._known = self._look_up()
        self.names = assign_names(self._claims, self._known)
        """The name that each request's sweep runs under."""
        self.open: dict[str, Attempt] = {}
        """The attempts that have not ended, by their sweeps' names."""

    @classmethod
    def started(cls, requests: Sequence[Request], workspace: Workspace, tracker: "Tracker") -> Self:
        """Return a log with an attempt open for each request, under names no other run can take."""
        lock = FileLock(workspace.root / "attempts" / ".lock")
        with lock if workspace.exists else nullcontext():
            (log := cls(requests, workspace, tracker)).start()
        return log

    def start(self) -> None:
        """Open an attempt for each request. `started` calls this under the workspace's lock."""
        for name in self._never_ran:
            self._workspace.attempt_path(name).unlink(missing_ok=True)
        for claim, name in zip(self._claims, self.names, strict=True):
            request, holders = claim.request, self._known.get(name, [])
            if holders or not request.file or request.file.is_file():
                self._open(name, request.name, claim)

    def missing(self) -> list[str]:
        """Record a failure for each sweep whose file has left its folder, and return the names."""
        folders = {claim.request.folder for claim in self._claims}
        names = []
        for name, (known, *_) in self._known.items():
            paths = known.origin.possible_paths(self._workspace.root) if known.origin else []
            listed = [path for path in paths if path.parent in folders]
            # Deleting a sweep's record retires it.
            active = known.record or not known.local
            if listed and active and name not in self.names and not any(map(Path.exists, listed)):
                self._open(name, name, None)
                names.append(name)
        self.end(names, "file missing")
        return names

    def end(
        self, names: Collection[str], outcome: Outcome, complete: Collection[str] | None = None
    ) -> None:
        """Record the outcome of the named sweeps' open attempts, and tell a shared store.

        `complete` names the entries that have all their results, if the run reached its end.
        """
        now = datetime.now(UTC)
        changes: dict[str, object] = {"outcome": outcome, "time": now}
        if complete is not None:
            changes["confirmed"] = dict.fromkeys(complete, now)
        ended = [self.open.pop(n).model_copy(update=changes) for n in names if n in self.open]
        dropped = []
        for attempt in ended:
            self._write(attempt)
            if complete is not None:
                dropped += self._forget_earlier_name(attempt)
        if not (ended and self._tracker.server):
            return
        hurry = outcome == "interrupted"
        sent = [*ended, *map(_retirement, dropped)]
        reached = self._tracker.query(lambda client: publish_attempts(client, sent), hurry=hurry)
        for attempt in ended:
            if reached is None and outcome == "finished":
                self._write(attempt.model_copy(update={"outcome": "tracking failed"}))
            elif reached and attempt.sweep in reached:
                self._write(attempt.model_copy(update={"mirrored": True}))

    def renamed_beside(self, request: Request) -> dict[str, str]:
        """Map the asked-for name to the given one, for renamed sweeps in the request's folder."""
        attempts = (each.attempt for holders in self._known.values() for each in holders)
        return {
            each.declared: each.sweep
            for each in (*attempts, *self.open.values())
            if each and each.sweep != each.declared and each.origin and request.file
            if request.file.parent == each.origin.possible_paths(self._workspace.root)[0].parent
        }

    def _look_up(self) -> dict[str, list[Known]]:
        """Return the workspace's sweeps, and the server's unless it already knows these files."""
        workspace, server = self._workspace, self._tracker.server
        attempts = workspace.readable_attempts()
        known = defaultdict[str, list[Known]](list)
        for name, record in (records := workspace.readable_records()).items():
            known[name].append(Known(attempts.get(name), record))
        for name in attempts.keys() - records.keys():
            holder = Known(attempts[name], None)
            if not holder.present_file(workspace) or any(c.owns(holder) for c in self._claims):
                self._never_ran.append(name)
            else:
                known[name].append(holder)
        mirrored = {
            (each.declared, each.origin and each.origin.file)
            for name, each in attempts.items()
            if each.mirrored and each.server == server and name in records
        }
        asked = {(c.request.name, c.origin and c.origin.file) for c in self._claims}
        if server and not asked <= mirrored:
            names = {name for name, _ in asked}
            shared = self._tracker.query(lambda client: known_sweeps(client, names)) or {}
            for name, holder in shared.items():
                # The workspace follows its own file through a move better than the server can.
                files = {each.origin.file for each in known[name] if each.origin}
                ours = holder.origin and holder.origin.file in files
                if not ours or holder.present_file(workspace):
                    known[name].append(holder)
        return dict(known)

    def _open(self, name: str, declared: str, claim: Claim | None) -> None:
        known = next(iter(self._known.get(name, [])), Known(None, None))
        last, process = known.attempt, psutil.Process()
        # Only a file that loads can take a name over, and a copy does not while its original lasts.
        owner = claim if claim and claim.request.sweep else None
        origin = claim.origin if claim and not (last or known.record) else known.origin
        if owner and (owner.owns(known) or not known.present_file(self._workspace)):
            origin = owner.origin
        self.open[name] = Attempt(
            sweep=name,
            declared=last.declared if last and not owner else declared,
            origin=origin,
            time=datetime.now(UTC),
            confirmed=last.confirmed if last else None,
            process=(process.pid, process.create_time()),
            server=self._tracker.server,
        )
        self._write(self.open[name])

    def _forget_earlier_name(self, attempt: Attempt) -> list[str]:
        """A sweep gives up its name in the workspace when a server has it for another sweep.

        So does a point that has left a learning curve. Those are returned, for a server to retire.
        """
        claim, points = self._claims[self.names.index(attempt.sweep)], []
        for name, (known, *_) in self._known.items():
            if known.declared == attempt.declared and claim.owns(known) and name not in self.names:
                if known.local:
                    self._workspace.forget(name)
                if curve_name(name) == curve_name(attempt.sweep):
                    points.append(name)
        return points

    def _write(self, attempt: Attempt) -> None:
        # A refused run makes no workspace.
        if self._workspace.exists:
            attempt.write(self._workspace.attempt_path(attempt.sweep))


def sweep_runs(client: Client) -> dict[str, StoredRun]:
    """Return each sweep's latest run by the sweep's name, unless it is deleted or retired."""
    return {name: run for name, run in _latest_runs(client).items() if not _is_withdrawn(run)}


def attempt_of(client: Client, run: StoredRun) -> Attempt | None:
    """Return the last attempt that a sweep's run holds, if it holds one."""
    if tags.ATTEMPT not in run.tags:
        return None
    attempt = Attempt.parse(client.read(run, tags.ATTEMPT_FILE), Path(tags.ATTEMPT_FILE))
    # That path leads from another workspace.
    origin = attempt.origin and attempt.origin.model_copy(update={"from_workspace": None})
    return attempt.model_copy(update={"origin": origin})


def known_sweeps(client: Client, asked: Collection[str]) -> dict[str, Known]:
    """Return the store's sweeps by name. Those that declared an `asked` name have their records."""
    known = {}
    for name, run in sweep_runs(client).items():
        attempt, record = attempt_of(client, run), None
        if (attempt.declared if attempt else name) in asked:
            record = SweepRecord.parse(client.read(run, tags.RECORD_FILE), Path(tags.RECORD_FILE))
        known[name] = Known(attempt, record, local=False)
    return known


def publish_attempts(client: Client, attempts: Iterable[Attempt]) -> set[str]:
    """Upload the attempts, and return the names of the sweeps that the store has a run for."""
    latest = _latest_runs(client)
    for attempt in attempts:
        run = latest.get(attempt.sweep)
        # Removing its file is part of retiring a sweep, and must not bring it back.
        if (
            run
            and not run.deleted
            and not (_is_withdrawn(run) and attempt.outcome == "file missing")
        ):
            client.upload(run, {tags.ATTEMPT_FILE: attempt.model_dump_json().encode()})
            client.log(run, {}, {}, {tags.ATTEMPT: attempt.outcome})
    return set(latest)


def retire(client: Client, name: str) -> None:
    """Mark a sweep as retired in a shared store, where its runs stay."""
    publish_attempts(client, [_retirement(name)])


def _retirement(name: str) -> Attempt:
    return Attempt(
        sweep=name, declared=name, origin=None, time=datetime.now(UTC), outcome="retired"
    )


def _latest_runs(client: Client) -> dict[str, StoredRun]:
    """Of a sweep's runs, one per benchmark, take the latest, and a deleted one only if all are."""
    runs = client.search(tags.KIND, "sweep")
    whole = [run for run in runs if tags.WRITTEN in run.tags and tags.CONTENT in run.tags]
    whole.sort(key=lambda run: (not run.deleted, run.tags[tags.WRITTEN]))
    return {run.tags[tags.SWEEP]: run for run in whole}


def _is_withdrawn(run: StoredRun) -> bool:
    return run.deleted or run.tags.get(tags.ATTEMPT) == "retired"
