"""Paths as users type them, and writing, measuring and deleting files."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from writerid_bench.errors import InputError

DEFAULT_WORKSPACE = Path("writerid-runs")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Write atomically: yields a temporary path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def expanded_path(path: str | Path) -> Path:
    """Return the path with `~` expanded as a shell would, so that `~typo` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on the typo


def read_input(file: Path, limit: int = -1) -> bytes:
    """Return up to `limit` bytes of a user's file, and raise `InputError` if it is unreadable."""
    try:
        with file.open("rb") as stream:
            return stream.read(limit)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error


def checksum(file: Path) -> str:
    """Return the file's SHA-256, as `sha256sum` prints it."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def size_of(paths: Iterable[Path]) -> int:
    """Return the total size in bytes of the files, and of everything within the folders."""
    total = 0
    for path in (each for top in paths for each in (top, *top.rglob("*"))):
        # A running sweep may rename the file at any moment.
        with suppress(FileNotFoundError):
            total += 0 if path.is_dir() else path.lstat().st_size
    return total


def delete(paths: Iterable[Path]) -> None:
    """Delete files, links and whole folders. A path that does not exist is ignored."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def explain_permission_errors() -> Iterator[None]:
    """Turn a permission error or a read-only file system within the block into `InputError`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM) or not error.filename:
            raise
        raise InputError(
            f"Cannot use {error.filename}: {error.strerror}. "
            "Change its permissions, or work on a copy that you can write to."
        ) from error
