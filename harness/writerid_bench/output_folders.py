"""Replacing a command's output (a model, a report, the leaderboard) without losing a file.

Every output is written in a scratch folder beside its destination, and then renamed. Use
`written_folder` for a folder that holds nothing but our files, and `replace_files` for a folder
in which users may keep their own.

A command locks its scratch folder, and even `kill -9` releases the lock. An unlocked scratch
folder therefore belongs to a dead command, and the next command deletes it.
"""

import ctypes
import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.files import checksum, expanded_path
from writerid_bench.stored import Stored

SCRATCH_PREFIX = ".writerid-bench-"
CONTENTS = ".writerid-bench.json"
"""The file in which a model's or a report's folder lists the files that we wrote there."""
COPYING_SECONDS = 2
"""How far apart the modification times of files that were copied together may be."""
AT_FDCWD, RENAME_EXCHANGE = -100, 2
"""Arguments of Linux's `renameat2`, which swaps two paths and has no wrapper in Python."""


class _Contents(Stored):
    kind: str
    files: list[str]
    checksums: dict[str, str] | None = None
    """Each file's SHA-256, by its name. Version 0.1.0 recorded none."""


def written_folder(path: Path, kind: str) -> AbstractContextManager[Path]:
    """Give a block an empty folder, which replaces `path` if the block ends without an error.

    `path` must be new, empty, or an unedited earlier output of this `kind`, such as "model". The
    call itself checks that and writes nothing, so a command can make it before hours of work and
    enter the block afterwards. If `path` is unusable by then, the new folder is kept beside it.
    """
    _refuse_unusable(folder := expanded_path(path).resolve(), kind)
    return _written_folder(folder, kind)


@contextmanager
def _written_folder(folder: Path, kind: str) -> Iterator[Path]:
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
            _refuse_user_files(folder, kind)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Change --out.") from error


def _refuse_user_files(folder: Path, kind: str) -> None:
    contents = None
    with suppress(FileNotFoundError, InputError, TypeError):
        contents = _Contents.read(folder / CONTENTS)
    for file in sorted(folder.iterdir(), reverse=True):
        if file.name == ".DS_Store":
            continue
        if not contents or contents.kind != kind or file.name not in (*contents.files, CONTENTS):
            cause = f"is no part of an earlier {kind}"
        else:
            recorded = [contents.checksums.get(file.name, "")] if contents.checksums else None
            if file.name == CONTENTS or is_unedited(file, recorded, folder / CONTENTS):
                continue
            cause = f"has changed since the earlier {kind} was written"
        raise InputError(
            f"{folder} holds {file.name}, which {cause} and would be lost. Move that file away, "
            "or give --out a new or empty folder."
        )


def is_unedited(file: Path, checksums: Collection[str] | None, manifest: Path) -> bool:
    """Return whether `file` is a regular file with one of the `checksums` that `manifest` records.

    Version 0.1.0 recorded no checksums. With None, the file must be no newer than `manifest`.
    """
    if file.is_symlink() or not file.is_file():
        return False
    if checksums is None:
        return file.stat().st_mtime <= manifest.stat().st_mtime + COPYING_SECONDS
    return checksum(file) in checksums


def replace_files(folder: Path, texts: Mapping[str, str]) -> None:
    """Write text files, given by name, into a folder that may be served, and keep its other files.

    Nothing changes until every file is written. The whole folder is then exchanged in one step.
    Where that is impossible, the files are renamed one by one, starting with the last in `texts`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    delete_abandoned(folder)
    if folder != Path.cwd() and all(file.name in texts for file in folder.iterdir()):
        # This fails without `renameat2`, on a mount point, and under a read-only parent.
        with suppress(OSError, AttributeError), temporary_folder(folder.parent) as new:
            os.chown(new, folder.stat().st_uid, folder.stat().st_gid)
            shutil.copystat(folder, new)
            for name, text in texts.items():
                (new / name).write_text(text, "utf-8", newline="")
            paths = (AT_FDCWD, os.fsencode(new), AT_FDCWD, os.fsencode(folder))
            if ctypes.CDLL(None).renameat2(*paths, RENAME_EXCHANGE) == 0:
                return
    with ExitStack() as renames:
        for name, text in texts.items():
            new = renames.enter_context(renamed_into_place(folder / name))
            new.write_text(text, "utf-8", newline="")


@contextmanager
def renamed_into_place(target: Path) -> Iterator[Path]:
    """Give a block a private path for a new file or folder, which then replaces `target`.

    Nothing is replaced if the block raises. A folder is missing between its two renames.
    """
    with _scratch_folder(target.parent) as scratch:
        yield (new := scratch / "new")
        if target.exists():
            shutil.copymode(target, new)
            if new.is_dir():
                # A rename cannot replace a folder that holds files.
                (scratch / "old").mkdir()
                target.rename(scratch / "old" / target.name)
        new.replace(target)


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """Give a block a private folder under `parent`, which a later command deletes after a kill."""
    with _scratch_folder(parent) as scratch:
        (folder := scratch / "new").mkdir()
        yield folder


def delete_abandoned(parent: Path) -> None:
    """Delete the scratch folders that killed commands left in `parent`, as far as permitted."""
    for scratch in parent.glob(SCRATCH_PREFIX + "[0-9a-f]" * 32):
        with suppress(OSError), _locked(scratch):
            _discard(scratch)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    delete_abandoned(parent)
    scratch = parent / f"{SCRATCH_PREFIX}{uuid.uuid4().hex}"
    with ExitStack() as stack:
        stack.callback(_discard, scratch)
        # The folder takes the name that `delete_abandoned` looks for only once it is locked.
        (unlocked := scratch.with_suffix(".new")).mkdir(0o700)
        stack.callback(_discard, unlocked)
        stack.enter_context(_locked(unlocked))
        unlocked.rename(scratch)
        yield scratch


def _discard(scratch: Path) -> None:
    """Delete a scratch folder, after putting back a folder that was moved but not replaced."""
    if (scratch / "new").exists():
        for earlier in scratch.glob("old/*"):
            if not (target := scratch.with_name(earlier.name)).exists():
                earlier.rename(target)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _locked(scratch: Path) -> Iterator[None]:
    """Hold a scratch folder's lock, or raise BlockingIOError if a live command holds it."""
    with (scratch / "lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
