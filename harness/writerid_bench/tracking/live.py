"""Keeping MLflow up to date beside a running sweep, without ever holding it up."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from math import inf
from typing import TYPE_CHECKING

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.progress import Progress
from writerid_bench.tracking.address import Address, credentials_withheld
from writerid_bench.tracking.attempts import publish
from writerid_bench.tracking.connecting import connect, explained, is_collision
from writerid_bench.tracking.watch import Watch
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.locks import DriverLock, driving
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from writerid_bench.tracking.mirror import Status
    from writerid_bench.tracking.store import Store


SHORTEST_PAUSE = 15.0
PAUSE_PER_SECOND_OF_WORK = 20
ATTEMPTS = 2
COLLISIONS = 10
"""The attempts when another driver is in the way, which can happen anew at each kind of run."""
PATIENCE = 10.0
"""Seconds that the end of a sweep waits for any one answer."""
SHORT_PATIENCE = 2.0
"""The same after an interruption, or once the store has failed to answer."""


class Tracker:
    """Mirrors sweeps to `uri`, or to the workspace's own store. A bad URI is refused at once."""

    def __init__(self, workspace: Workspace, uri: str | None) -> None:
        self._workspace, self._address = workspace, Address.parse(uri) if uri else None
        self.server = self._address.public if self._address else None
        """The shared store, without credentials."""
        self.behind = False
        """Whether the store failed at the last thing that it was asked."""

    def ask[Answer](
        self, question: Callable[["Store"], Answer], *, hurry: bool = False
    ) -> Answer | None:
        """Call `question` with the store. The answer is None if the store fails or hangs."""
        watch, answers = Watch(), list[Answer]()

        def work() -> None:
            for _ in range(ATTEMPTS):
                with suppress(Exception):
                    answers.append(question(connect(self._address, self._workspace, watch)))
                    return

        patience = SHORT_PATIENCE if hurry or self.behind else PATIENCE
        (thread := threading.Thread(target=work, daemon=True)).start()
        while thread.is_alive() and watch.waited < patience:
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
    ) -> Iterator[None]:
        """Mirrors the sweep when the block ends, however it does, and if `live` while it runs.

        A shared store gets the unfinished `attempt`, which is all that it has of a killed run.
        """
        with credentials_withheld(), driving(self._workspace) as driver:
            follower = _Follower(self._address, self._workspace, driver, record, progress, live)
            follower.attempt = attempt if self._address else None
            follower.start()
            status: Status = "KILLED"
            try:
                yield
                status = "FINISHED"
            finally:
                follower.finish(status, hurry=self.behind)
                self.behind = follower.behind


class _Follower(threading.Thread):
    def __init__(
        self,
        address: Address | None,
        workspace: Workspace,
        driver: DriverLock,
        record: Callable[[], SweepRecord],
        progress: Progress,
        live: bool,
    ) -> None:
        # A daemon, so that a request that hangs cannot keep the program from ending.
        super().__init__(daemon=True)
        self._address, self._workspace, self._driver = address, workspace, driver
        self._record, self._progress, self._live = record, progress, live
        self._watch, self._over = Watch(), threading.Event()
        self._status: Status = "RUNNING"
        self._deadline = inf
        """When it stops writing children, and only closes what is open."""
        self._mirrored: object = None
        self.attempt: Attempt | None = None
        self.behind = False

    def run(self) -> None:
        pause = 0.0 if self._live else None
        while not self._over.wait(pause):
            start = time.thread_time()
            self._try("RUNNING")
            pause = max(SHORTEST_PAUSE, PAUSE_PER_SECOND_OF_WORK * (time.thread_time() - start))
        self._try(self._status)

    def finish(self, status: "Status", *, hurry: bool) -> None:
        """Wait for the last update for as long as the store keeps answering."""
        self._status = status
        self._over.set()
        if status == "KILLED":
            self._wind_up()
            return
        try:
            self._wait(SHORT_PATIENCE if hurry or self.behind else PATIENCE)
        except KeyboardInterrupt:
            self._wind_up()
            raise

    def _wind_up(self) -> None:
        self._deadline = time.monotonic() + SHORT_PATIENCE
        self._wait(SHORT_PATIENCE)

    def _wait(self, patience: float) -> None:
        last_moment = self._deadline + SHORT_PATIENCE
        while self.is_alive():
            if self._address and (self._watch.waited > patience or time.monotonic() > last_moment):
                self._fall_behind(f"{self._address.public} did not answer in time.")
                self._progress, self._deadline = Progress(), 0
                return
            # An interrupted join can take the thread for ended.
            time.sleep(0.01)

    def _try(self, status: "Status") -> None:
        for attempt in count(1):
            try:
                self._update(status)
            except Exception as error:
                if attempt >= (COLLISIONS if is_collision(error) else ATTEMPTS):
                    self._fall_behind(explained(error, self._address))
                    return
            else:
                if self.behind:
                    self._progress.say("MLflow has caught up.")
                self.behind = False
                return

    def _update(self, status: "Status") -> None:
        from writerid_bench.tracking.mirror import Mirror

        board = Scoreboard(self._record(), self._workspace)
        state = (status, board.record, len(board.results), board.failures)
        if state != self._mirrored:
            store = connect(self._address, self._workspace, self._watch)
            own = not self._address
            Mirror(store, board, self._driver, status, self._out_of_time, pictures=own).update()
            if self.attempt and status == "RUNNING":
                publish(store, [self.attempt])
                self.attempt = None
            self._mirrored = state

    def _out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def _fall_behind(self, cause: str) -> None:
        if not self.behind:
            self._progress.say(
                f"MLflow is behind, but no result is lost and the next run catches it up. {cause}"
            )
        self.behind = True
