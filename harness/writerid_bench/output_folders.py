"""Scratch folders in which a command prepares its output, beside the output's place.

A command locks its scratch folder, and even `kill -9` releases the lock. An unlocked scratch
folder is therefore a dead command's, and the next command deletes it.
"""

import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from pydantic import Field

from writerid_bench.errors import InputError
from writerid_bench.files import checksum, expanded_path
from writerid_bench.stored import Stored

PREFIX = ".writerid-bench-"

CONTENTS = ".writerid-bench.json"
COPYING_SECONDS = 2
"""How far apart the modification times of files that were copied together may be."""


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


class _Contents(Stored):
    kind: str
    files: list[str]
    checksums: dict[str, str] = Field(default_factory=dict)
    """By file name. Version 0.1.0 recorded none."""

    def is_unchanged(self, file: Path) -> bool:
        if file.is_symlink() or not file.is_file():
            return False
        if self.checksums:
            return checksum(file) == self.checksums.get(file.name)
        return file.stat().st_mtime <= file.with_name(CONTENTS).stat().st_mtime + COPYING_SECONDS


def written_folder(place: Path, kind: str) -> AbstractContextManager[Path]:
    """Gives a block a scratch folder, which replaces `place` if the block ends without an error.

    The call itself refuses an unusable place and writes nothing, so a command can make it before
    hours of work and enter the block afterwards. If the place has become unusable by then, the new
    folder is kept beside it.
    """
    _refuse_unusable(folder := expanded_path(place).resolve(), kind)
    return _written(folder, kind)


def _refuse_unusable(folder: Path, kind: str) -> None:
    try:
        if folder == Path.cwd() or folder.is_mount():
            raise InputError(
                f"The {kind} needs a folder of its own. Give --out one within {folder}."
            )
        above = next(each for each in folder.parents if each.exists())
        if not above.is_dir():
            raise InputError(f"Cannot write {folder}: {above} is not a folder. Change --out.")
        for each in filter(Path.exists, (above, folder)):
            if not os.access(each, os.W_OK):
                raise InputError(f"Cannot write {folder}: {each} is read-only. Change --out.")
        if folder.exists():
            _refuse_others(folder, kind)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Change --out.") from error


@contextmanager
def _written(folder: Path, kind: str) -> Iterator[Path]:
    with renamed_into_place(folder) as new:
        new.mkdir()
        yield new
        checksums = {file.name: checksum(file) for file in sorted(new.iterdir())}
        _Contents(kind=kind, files=list(checksums), checksums=checksums).write(new / CONTENTS)
        try:
            _refuse_unusable(folder, kind)
        except InputError as error:
            kept = new.rename(tempfile.mkdtemp(prefix=f"{folder.name}-", dir=folder.parent))
            raise InputError(f"{error} The new {kind} is kept in {kept}.") from None


def _refuse_others(folder: Path, kind: str) -> None:
    contents = None
    with suppress(FileNotFoundError, InputError, TypeError):
        contents = _Contents.read(folder / CONTENTS)
    for file in sorted(folder.iterdir(), reverse=True):
        if file.name == ".DS_Store":
            continue
        if not contents or contents.kind != kind or file.name not in (*contents.files, CONTENTS):
            cause = f"is no part of an earlier {kind}"
        elif file.name != CONTENTS and not contents.is_unchanged(file):
            cause = f"has changed since the earlier {kind} was written"
        else:
            continue
        raise InputError(
            f"{folder} holds {file.name}, which {cause} and would be lost. Move that file away, "
            "or give --out a new or empty folder."
        )
