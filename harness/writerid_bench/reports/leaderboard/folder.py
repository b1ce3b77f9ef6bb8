"""The folder that the site is served from."""

import ctypes
import errno
import hashlib
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.files import checksum, expanded_path
from writerid_bench.output_folders import (
    COPYING_SECONDS,
    delete_abandoned,
    renamed_into_place,
    temporary_folder,
)
from writerid_bench.reports.leaderboard.history import NO_HISTORY, History

HISTORY = "history.json"
AT_FDCWD, RENAME_EXCHANGE = -100, 2


class SiteFolder:
    def __init__(self, path: Path) -> None:
        """Refuses any folder but a leaderboard, a new one, or one with only hidden files."""
        self.path = expanded_path(path).resolve()
        self.history = self._stored_history()

    def _stored_history(self) -> History:
        try:
            if (stored := self.path / HISTORY).is_file():
                return History.parse(stored.read_bytes(), stored)
            if any(not name.startswith(".") for name in self._names()):
                raise InputError(
                    f"{self.path} holds other files and is not a leaderboard. "
                    "Give --out a new or empty folder."
                )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{stored} is damaged, or is not a leaderboard's history. "
                "Restore it, or give --out a new folder."
            ) from error
        except OSError as error:
            raise self._unusable(error) from error
        return NO_HISTORY

    def replace(self, history: History, pages: Mapping[str, str]) -> None:
        """Nothing changes until every file is written, and no file of the user's is ever lost."""
        try:
            # The history is renamed first and lists the old files too, so that a command which is
            # killed between two renames leaves none that looks like the user's.
            earlier = self._stored_history()
            checksums = {
                name: [hashlib.sha256(text.encode()).hexdigest(), *self._replaced(name, earlier)]
                for name, text in pages.items()
            }
            stored = history.model_copy(update={"checksums": checksums}).model_dump_json()
            files = {**pages, HISTORY: stored}
            self.path.mkdir(parents=True, exist_ok=True)
            delete_abandoned(self.path)
            if not self._swapped(files):
                with ExitStack() as renames:
                    for name, text in files.items():
                        _write(renames.enter_context(renamed_into_place(self.path / name)), text)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise self._unusable(error) from error

    def _replaced(self, name: str, earlier: History) -> list[str]:
        """The checksum of the site's file, if it exists. Refuses a file that we did not write."""
        if not os.path.lexists(file := self.path / name):
            return []
        if file.is_file() and not file.is_symlink():
            found = checksum(file)
            if earlier.checksums is None:
                if file.stat().st_mtime <= (self.path / HISTORY).stat().st_mtime + COPYING_SECONDS:
                    return [found]
            elif found in earlier.checksums.get(name, ()):
                return [found]
        raise InputError(
            f"{file} has changed since the leaderboard was written, and would be lost. "
            "Move that file away or delete it, and the leaderboard keeps its history."
        )

    def _swapped(self, files: Mapping[str, str]) -> bool:
        """Whether the whole folder could be exchanged in one step.

        It cannot be if it is a mount point, is in use as the current folder, or holds files such
        as `.git`. Then each file is renamed, which still shows no reader half of one.
        """
        if sys.platform != "linux" or self._names() - files.keys() or Path.cwd() == self.path:
            return False
        with suppress(OSError, AttributeError), temporary_folder(self.path.parent) as fresh:
            status = self.path.stat()
            os.chown(fresh, status.st_uid, status.st_gid)
            shutil.copystat(self.path, fresh)
            for name, text in files.items():
                _write(fresh / name, text)
            ends = (AT_FDCWD, os.fsencode(fresh), AT_FDCWD, os.fsencode(self.path))
            return not ctypes.CDLL(None).renameat2(*ends, RENAME_EXCHANGE)
        return False

    def _names(self) -> set[str]:
        return {each.name for each in self.path.iterdir()} if self.path.exists() else set()

    def _unusable(self, error: OSError) -> InputError:
        return InputError(f"Cannot use {self.path}: {error.strerror}. Choose another --out.")


def _write(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", newline="")
