"""Syncing a running sweep to MLflow in a background thread, without ever holding the sweep up."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from threading import Event, Thread

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.progress import Progress
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.attempts import publish_attempts
from writerid_bench.tracking.client import Client, TrackingError
from writerid_bench.tracking.sync import Status, SweepSync
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.locks import DriverLock, driving
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.workspace import Workspace

SHORTEST_PAUSE = 3.0
PAUSE_PER_RESULT = 0.002
"""A sync compares every result with MLflow, and pauses four times as long as that takes."""
MAX_TRIES = 2
MAX_TRIES_AFTER_CONFLICTS = 10
"""Another driver can be in the way anew at each kind of run."""
TIMEOUT = 10.0
"""The seconds that the end of a sweep waits for any one answer."""
SHORT_TIMEOUT = 2.0
"""The timeout after an interruption, or once the store has failed to answer."""


class Tracker:
    """Syncs sweeps to `uri`, or to the workspace's own store. A bad URI is refused at once."""

    def __init__(self, workspace: Workspace, uri: str | None) -> None:
        self._workspace, self._address = workspace, Address.parse(uri) if uri else None
        self.server = self._address.public if self._address else None
        """The URI of the shared store, without credentials."""
        self.behind = False
        """Whether the last sync or query failed."""

    def query[Answer](
        self, function: Callable[[Client], Answer], *, hurry: bool = False
    ) -> Answer | None:
        """Return what `function` makes of a client, or None if the store fails or hangs."""
        answers = list[Answer]()
        with Client(self._address, self._workspace) as client:
            thread = _started(_retried, lambda: answers.append(function(client)))
            _wait(thread, client, SHORT_TIMEOUT if hurry or self.behind else TIMEOUT)
        self.behind = not answers
        return answers[0] if answers else None

    @contextmanager
    def tracked(
        self,
        record: Callable[[], SweepRecord],
        progress: Progress,
        *,
        live: bool,
        attempt: Attempt | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Iterator[None]:
        """Sync the sweep when the block ends, however it does, and if `live` also while it runs.

        A shared store gets the unfinished `attempt`, which is all that it has of a killed run.
        If the block ends well, `meanwhile` is called while the last sync is under way.
        """
        with driving(self._workspace) as driver, Client(self._address, self._workspace) as client:
            sync = _BackgroundSync(client, driver, record, progress, attempt)
            sync.start(live=live)
            status: Status = "KILLED"
            try:
                yield
                status = "FINISHED"
            finally:
                sync.finish(status, meanwhile, hurry=self.behind)
                self.behind = sync.behind


@dataclass
class _BackgroundSync:
    client: Client
    driver: DriverLock
    record: Callable[[], SweepRecord]
    progress: Progress
    attempt: Attempt | None
    behind: bool = False
    _sweep_ended: Event = field(default_factory=Event)
    _status: Status = "RUNNING"
    _deadline: float = inf
    """When the thread stops writing child runs, and only closes those that are open."""
    _last_synced: object = None
    _results: int = 0

    def start(self, *, live: bool) -> None:
        self._thread = _started(self._run, live)

    def _run(self, live: bool) -> None:
        pause = 0.0 if live else None
        while not self._sweep_ended.wait(pause):
            self._catch_up("RUNNING")
            pause = max(SHORTEST_PAUSE, PAUSE_PER_RESULT * self._results)
        self._catch_up(self._status)

    def finish(self, status: Status, meanwhile: Callable[[], None], *, hurry: bool) -> None:
        """Wait for the last sync for as long as the store keeps answering."""
        self._status = status
        self._sweep_ended.set()
        if status == "KILLED":
            self._wait_briefly()
            return
        try:
            meanwhile()
            self._wait(SHORT_TIMEOUT if hurry or self.behind else TIMEOUT)
        except KeyboardInterrupt:
            self._wait_briefly()
            raise

    def _wait_briefly(self) -> None:
        self._deadline = time.monotonic() + SHORT_TIMEOUT
        self._wait(SHORT_TIMEOUT)

    def _wait(self, timeout: float) -> None:
        last_moment = self._deadline + SHORT_TIMEOUT if self.client.shared else inf
        if not _wait(self._thread, self.client, timeout, last_moment):
            self._fall_behind(f"{self.client.address.public} did not answer in time.")
            self.progress = Progress()

    def _catch_up(self, status: Status) -> None:
        if error := _retried(lambda: self._sync(status)):
            ours = isinstance(error, InputError | TrackingError)
            self._fall_behind(str(error) if ours else self.client.address.explain(error))
        elif self.behind:
            self.progress.say("MLflow has caught up.")
            self.behind = False

    def _sync(self, status: Status) -> None:
        board = Scoreboard(self.record(), self.client.workspace)
        self._results = len(board.results)
        state = (status, board.record, self._results, board.failures)
        if state == self._last_synced:
            return
        self.client.connect()
        # Opening the store may have used up the time that an interruption allows.
        earliest = time.monotonic() + (0 if self.client.shared else SHORT_TIMEOUT)

        def out_of_time() -> bool:
            return time.monotonic() > max(self._deadline, earliest)

        SweepSync(self.client, board, self.driver, status, out_of_time).run()
        if self.attempt and self.client.shared and status == "RUNNING":
            publish_attempts(self.client, [self.attempt])
            self.attempt = None
        self._last_synced = state

    def _fall_behind(self, cause: str) -> None:
        if not self.behind:
            self.progress.say(
                f"MLflow is behind, but no result is lost and the next run catches it up. {cause}"
            )
        self.behind = True


def _started(function: Callable[..., object], *arguments: object) -> Thread:
    # A daemon, so that a request that hangs cannot keep the program from ending.
    (thread := Thread(target=function, args=arguments, daemon=True)).start()
    return thread


def _retried(work: Callable[[], None]) -> Exception | None:
    """Try some requests to MLflow until they succeed, or return the error of the last try."""
    tries = 0
    while True:
        try:
            work()
            return None
        except Exception as error:
            conflict = isinstance(error, TrackingError) and error.conflict
            if (tries := tries + 1) >= (MAX_TRIES_AFTER_CONFLICTS if conflict else MAX_TRIES):
                return error


def _wait(thread: Thread, client: Client, timeout: float, last_moment: float = inf) -> bool:
    """Wait for a thread while its requests are answered in time, and return whether it ended."""
    while thread.is_alive():
        if client.waited > timeout or time.monotonic() > last_moment:
            return False
        # An interrupted join can take the thread for ended.
        time.sleep(0.01)
    return True
