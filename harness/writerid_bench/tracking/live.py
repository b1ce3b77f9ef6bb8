"""Keeping MLflow up to date beside a running sweep, without ever holding its trials up."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from writerid_bench.results.record import SweepRecord
from writerid_bench.results.workspace import Workspace

if TYPE_CHECKING:
    from writerid_bench.tracking.mirror import Mirror

SHORTEST_PAUSE = 15.0
PAUSE_PER_SECOND_OF_WORK = 20


@contextmanager
def tracked(record: SweepRecord, workspace: Workspace, *, live: bool) -> Iterator[None]:
    """Mirrors the sweep when the block ends, however it does, and if `live` while it runs."""
    over = threading.Event()

    def follow() -> "Mirror":
        from writerid_bench.tracking.mirror import Mirror

        mirror, pause = Mirror(record, workspace), 0.0
        while live and not over.wait(pause):
            start = time.monotonic()
            mirror.update("RUNNING")
            pause = max(SHORTEST_PAUSE, PAUSE_PER_SECOND_OF_WORK * (time.monotonic() - start))
        return mirror

    with ThreadPoolExecutor(1) as pool:
        following, finished = pool.submit(follow), False
        try:
            yield
            finished = True
        finally:
            over.set()
            following.result().update("FINISHED" if finished else "KILLED")
