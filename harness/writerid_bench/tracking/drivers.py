"""Which of a workspace's drivers are alive. Each holds a lock, which even `kill -9` releases."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from writerid_bench.files import written_by_rename
from writerid_bench.keys import key_of
from writerid_bench.results.workspace import Workspace


@dataclass(frozen=True)
class DriverLock:
    folder: Path
    family: str
    """What the names of this workspace's drivers start with, and no others'."""
    name: str

    def may_close(self, name: str) -> bool:
        """Whether a run that `name` left RUNNING is surely this driver's, or a dead one's."""
        if name == self.name or not name.startswith(self.family):
            return name == self.name
        if _held(lock := _lock(self.folder, name)):
            return False
        Path(lock.lock_file).unlink(missing_ok=True)
        return True


def any_alive(workspace: Workspace) -> bool:
    return any(_held(FileLock(file)) for file in workspace.drivers.glob("*.lock"))


@contextmanager
def driving(workspace: Workspace) -> Iterator[DriverLock]:
    folder = workspace.drivers
    with FileLock(folder / "family.lock"):
        if not (file := folder / "family").exists():
            with written_by_rename(file) as scratch:
                scratch.write_text(uuid.uuid4().hex)
    # A copy of the workspace has the same file, but cannot see this one's locks.
    family = key_of(file.read_bytes().hex(), file.stat().st_ino)[:12]
    name = f"{family}-{uuid.uuid4().hex[:12]}"
    lock = _lock(folder, name)
    try:
        with lock:
            yield DriverLock(folder, family, name)
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)


def _held(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False).lock.release()
    except Timeout:
        return True
    return False


def _lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder / f"{key_of(name)}.lock")
