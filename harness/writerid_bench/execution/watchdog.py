"""Clearing up after a driver that was killed outright.

Ray's own processes die with it, but its agents then try to report that for a minute, and its
scratch folder, which may hold data about the handwriting, would stay for good.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def watched(scratch: Path) -> Iterator[None]:
    """Keep a process that ends Ray and removes `scratch` if the driver dies within the block."""
    raylets = [str(each.pid) for each in psutil.Process().children() if each.name() == "raylet"]
    command = [sys.executable, "-P", "-m", __name__, str(scratch), *raylets]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _watch(scratch: str, *raylets: str) -> None:
    processes = []
    with suppress(psutil.NoSuchProcess):
        processes = [child for each in raylets for child in psutil.Process(int(each)).children()]
    # The driver never writes, so this returns when the system closes its end of the pipe.
    sys.stdin.read()
    # A worker that is still starting would make the folder again.
    option = f"--temp-dir={scratch}"
    for process in psutil.process_iter(["cmdline"]):
        if any(word.startswith(option) for word in process.info["cmdline"] or ()):
            processes.append(process)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
