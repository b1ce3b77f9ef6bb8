"""The threads or processes that decode a dataset."""

import os
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress

import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

WORTH_PROCESSES = 8_000
"""So many images are small ones. Their time goes to Python, which threads cannot share."""
MOST_PROCESSES = 16


def pool_for(images: int) -> tuple[Executor, int]:
    """With how many images it may hold at once."""
    if images < WORTH_PROCESSES:
        return ThreadPoolExecutor(cpu_count()), 128
    workers = min(cpu_count(), MOST_PROCESSES)
    return ProcessPoolExecutor(workers, initializer=_end_with, initargs=[os.getpid()]), 2048


def _end_with(parent: int) -> None:
    """After `kill -9`, a worker would wait for ever to hand over its images."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
