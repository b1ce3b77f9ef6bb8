"""The environment variables and the private folder that Ray's processes get on this machine.

This module imports nothing from Ray, so that the fork server can start before Ray is imported.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WORKER_VARIABLES = {
    # glibc otherwise returns every large array to the kernel and faults it in again, which costs
    # a network on the CPU over a quarter of its speed.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    # Each trial has a new thread, and each thread's arena would keep its own freed arrays.
    "MALLOC_ARENA_MAX": "1",
}
"""The environment variables of every node's workers."""

EMBEDDED_VARIABLES = WORKER_VARIABLES | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""The variables of an embedded Ray's processes. The last is `ray_hooks.LOOPBACK_ONLY`'s switch."""


@contextmanager
def private_folder() -> Iterator[Path]:
    """Give a temporary folder that only this user can open, and that can hold sockets."""
    # The path of a socket has too small a limit for a long TMPDIR.
    base = "/tmp" if os.name == "posix" and len(tempfile.gettempdir()) > 20 else None
    with tempfile.TemporaryDirectory(prefix="wid", dir=base, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
