"""The locks that say who is using a workspace. Even `kill -9` releases them.

Commands share a lock on the workspace's marker file, which needs no write access, and pruning holds
that lock alone. Each driver of a sweep also holds a lock of its own.
"""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write, delete, expanded_path
from writerid_bench.keys import key_of
from writerid_bench.output_folders import delete_abandoned
from writerid_bench.workspace.workspace import Workspace

MARKER = "workspace.json"
UUID = "[0-9a-f]" * 32
WRITTEN_TO = ("cache/*", "models", "results", "sweeps", "attempts", "failures", "pruned")
"""The folders that every command checks for unfinished files. Pruning checks the larger trees."""
LARGER_TREES = ("pictures/**", "mlflow-artifacts/**")


@dataclass(frozen=True)
class DriverLock:
    """The lock that shows that the process driving a sweep is alive. MLflow runs carry its name."""

    folder: Path
    prefix: str
    """What the names of this workspace's drivers start with, and no others'."""
    name: str

    def may_close(self, name: str) -> bool:
        """Return whether the driver `name` is this one, or a dead one of the same workspace."""
        if name == self.name or not name.startswith(self.prefix):
            return name == self.name
        if _is_held(lock := _lock(self.folder, name)):
            return False
        Path(lock.lock_file).unlink(missing_ok=True)
        return True


@contextmanager
def driving(workspace: Workspace) -> Iterator[DriverLock]:
    """Mark this process as a live driver, and the workspace as in use, during the block."""
    workspace.create()
    with using(workspace):
        folder = workspace.drivers
        with FileLock(folder / "family.lock"):
            if not (file := folder / "family").exists():
                with atomic_write(file) as scratch:
                    scratch.write_text(uuid.uuid4().hex)
        # A copy of the workspace has the same file, but cannot see this one's locks.
        prefix = key_of(file.read_bytes().hex(), file.stat().st_ino)[:12]
        name = f"{prefix}-{uuid.uuid4().hex[:12]}"
        try:
            with (lock := _lock(folder, name)):
                yield DriverLock(folder, prefix, name)
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)


@contextmanager
def using(workspace: Workspace, output: Path | None = None) -> Iterator[None]:
    """Keep the workspace from being pruned during the block, after waiting for a prune to end.

    A command that finds itself alone first deletes what killed commands left. `output` is a file
    or folder that this command will write, beside which the next one looks if this one is killed.
    """
    workspace.require()
    with suppress(OSError), _exclusive_lock(workspace):
        _delete_leftovers(workspace, WRITTEN_TO)
    with ExitStack() as stack:
        fcntl.flock(stack.enter_context((workspace.root / MARKER).open("rb")), fcntl.LOCK_SH)
        if output:
            # A read-only workspace cannot keep the note.
            with suppress(OSError):
                workspace.drivers.mkdir(exist_ok=True)
                note = workspace.drivers / f"{uuid.uuid4().hex}.output"
                note.write_bytes(os.fsencode(expanded_path(output).resolve().parent))
                stack.callback(note.unlink, missing_ok=True)
        yield


@contextmanager
def pruning(workspace: Workspace) -> Iterator[None]:
    """Have the workspace alone during the block, or raise an InputError if it is in use.

    Commands that start during the block wait for it to end.
    """
    workspace.require()
    try:
        with _exclusive_lock(workspace):
            _delete_leftovers(workspace, WRITTEN_TO + LARGER_TREES)
            yield
    except BlockingIOError:
        raise InputError(
            f"A sweep or another command is running in {workspace.root}. Prune when it has ended."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot prune {workspace.root}: {error.strerror} ({error.filename}). "
            "Pruning needs write access to the workspace."
        ) from error


@contextmanager
def _exclusive_lock(workspace: Workspace) -> Iterator[None]:
    """Raise BlockingIOError if another command is using the workspace."""
    # NFS grants an exclusive lock only on a file that is open for writing.
    with (workspace.root / MARKER).open("r+b") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Two runs that create a workspace at once may each lock a marker of their own.
        # Trying a lock empties its file, and the folder may hold a user's own `yarn.lock`.
        locks = workspace.drivers.glob("[0-9a-f]" * 24 + ".lock")
        if any(_is_held(FileLock(file)) for file in locks):
            raise BlockingIOError
        yield


def _delete_leftovers(workspace: Workspace, folders: tuple[str, ...]) -> None:
    for note in workspace.drivers.glob(f"{UUID}.output"):
        delete_abandoned(Path(os.fsdecode(note.read_bytes())))
        note.unlink()
    for folder in folders:
        delete(list(workspace.root.glob(f"{folder}/.{UUID}.part")))


def _is_held(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False).lock.release()
    except Timeout:
        return True
    return False


def _lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder / f"{key_of(name)}.lock")
