"""Scratch folders in which a command prepares its output, beside the output's place.

A command locks its scratch folder, and even `kill -9` releases the lock. An unlocked scratch
folder is therefore a dead command's, and the next command deletes it.
"""

import fcntl
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".writerid-bench-"


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """Gives a private folder under `parent`, and deletes those that killed commands left there."""
    with _scratch_folder(parent) as scratch:
        (folder := scratch / "new").mkdir()
        yield folder


@contextmanager
def renamed_into_place(place: Path) -> Iterator[Path]:
    """Gives a private path for a new file or folder, which replaces `place` after the block.

    Nothing is replaced if the block raises.
    """
    with _scratch_folder(place.parent) as scratch:
        yield (new := scratch / "new")
        if place.exists():
            shutil.copymode(place, new)
            if new.is_dir():
                # A rename cannot replace a folder that holds files.
                (scratch / "old").mkdir()
                place.rename(scratch / "old" / place.name)
        new.replace(place)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    delete_abandoned(parent)
    scratch = parent / f"{PREFIX}{uuid.uuid4().hex}"
    with ExitStack() as stack:
        stack.callback(_discard, scratch)
        # It takes the name that `delete_abandoned` looks for only once it is locked.
        (unlocked := scratch.with_suffix(".new")).mkdir(0o700)
        stack.callback(_discard, unlocked)
        stack.enter_context(_locked(unlocked))
        unlocked.rename(scratch)
        yield scratch


def delete_abandoned(parent: Path) -> None:
    """Deletes the scratch folders that killed commands left in `parent`, as far as permitted."""
    for scratch in parent.glob(PREFIX + "[0-9a-f]" * 32):
        with suppress(OSError), _locked(scratch):
            _discard(scratch)


def _discard(scratch: Path) -> None:
    """Deletes a scratch folder, after putting back a folder that was moved but not replaced."""
    if (scratch / "new").exists():
        for earlier in scratch.glob("old/*"):
            if not (place := scratch.with_name(earlier.name)).exists():
                earlier.rename(place)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _locked(scratch: Path) -> Iterator[None]:
    """Raises BlockingIOError if a live command holds the lock."""
    with (scratch / "lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
