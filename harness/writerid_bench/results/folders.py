"""Output folders, which are written whole and replace only unchanged files of ours."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from pydantic import Field

from writerid_bench.errors import InputError
from writerid_bench.files import checksum, expanded_path
from writerid_bench.results.scratch import renamed_into_place
from writerid_bench.results.stored import Stored

CONTENTS = ".writerid-bench.json"
COPYING_SECONDS = 2
"""How far apart the modification times of files that were copied together may be."""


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
