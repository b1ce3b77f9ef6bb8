"""Syncing a running sweep to MLflow in a background thread, without ever holding the sweep up."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from math import inf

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

SHORTEST_PAUSE = 15.0
PAUSE_PER_SECOND_OF_WORK = 20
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

        def work() -> None:
            for _ in range(MAX_TRIES):
                with suppress(Exception):
                    answers.append(function(client))
                    return

        timeout = SHORT_TIMEOUT if hurry or self.behind else TIMEOUT
        with Client(self._address, self._workspace) as client:
            (thread := threading.Thread(target=work, daemon=True)).start()
            while thread.is_alive() and client.waited < timeout:
                time.sleep(0.01)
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
            thread = _SyncThread(client, driver, record, progress, live, attempt)
            thread.start()
            status: Status = "KILLED"
            try:
                yield
                status = "FINISHED"
            finally:
                thread.finish(status, meanwhile, hurry=self.behind)
                self.behind = thread.behind


class _SyncThread(threading.Thread):
    def __init__(
        self,
        client: Client,
        driver: DriverLock,
        record: Callable[[], SweepRecord],
        progress: Progress,
        live: bool,
        attempt: Attempt | None,
    ) -> None:
        # A daemon, so that a request that hangs cannot keep the program from ending.
        super().__init__(daemon=True)
        self._client, self._driver = client, driver
        self._record, self._progress, self._live = record, progress, live
        self._sweep_ended = threading.Event()
        self._status: Status = "RUNNING"
        self._deadline = inf
        """When the thread stops writing child runs, and only closes those that are open."""
        self._last_synced: object = None
        self._attempt = attempt if client.shared else None
        self.behind = False

    def run(self) -> None:
        pause = 0.0 if self._live else None
        while not self._sweep_ended.wait(pause):
            start = time.thread_time()
            self._sync_with_retries("RUNNING")
            pause = max(SHORTEST_PAUSE, PAUSE_PER_SECOND_OF_WORK * (time.thread_time() - start))
        self._sync_with_retries(self._status)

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
        last_moment = self._deadline + SHORT_TIMEOUT if self._client.shared else inf
        while self.is_alive():
            if self._client.waited > timeout or time.monotonic() > last_moment:
                self._fall_behind(f"{self._client.address.public} did not answer in time.")
                self._progress = Progress()
                return
            # An interrupted join can take the thread for ended.
            time.sleep(0.01)

    def _sync_with_retries(self, status: Status) -> None:
        for tries in count(1):
            try:
                self._sync(status)
            except Exception as error:
                conflict = isinstance(error, TrackingError) and error.conflict
                if tries >= (MAX_TRIES_AFTER_CONFLICTS if conflict else MAX_TRIES):
                    ours = isinstance(error, InputError | TrackingError)
                    self._fall_behind(str(error) if ours else self._client.address.explain(error))
                    return
            else:
                if self.behind:
                    self._progress.say("MLflow has caught up.")
                self.behind = False
                return

    def _sync(self, status: Status) -> None:
        board = Scoreboard(self._record(), self._client.workspace)
        state = (status, board.record, len(board.results), board.failures)
        if state == self._last_synced:
            return
        self._client.connect()
        # Opening the store may have used up the time that an interruption allows.
        earliest = time.monotonic() + (0 if self._client.shared else SHORT_TIMEOUT)

        def out_of_time() -> bool:
            return time.monotonic() > max(self._deadline, earliest)

        SweepSync(self._client, board, self._driver, status, out_of_time).run()
        if self._attempt and status == "RUNNING":
            publish_attempts(self._client, [self._attempt])
            self._attempt = None
        self._last_synced = state

    def _fall_behind(self, cause: str) -> None:
        if not self.behind:
            self._progress.say(
                f"MLflow is behind, but no result is lost and the next run catches it up. {cause}"
            )
        self.behind = True
