"""Writing the leaderboard's page, tables and history to the folder that it is served from."""

import base64
import errno
import gzip
import hashlib
import os
from collections.abc import Collection, Mapping
from datetime import date
from importlib.resources import files
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.evaluation.learning_curves import learning_curves
from writerid_bench.files import checksum, expanded_path
from writerid_bench.output_folders import is_unedited, replace_files
from writerid_bench.reports import formatting
from writerid_bench.reports.leaderboard import wording
from writerid_bench.reports.leaderboard.columns import cells_of, columns_of, condition_columns
from writerid_bench.reports.leaderboard.documents import (
    as_csv,
    as_json,
    as_latex,
    as_markdown,
    history_as_csv,
)
from writerid_bench.reports.leaderboard.history import (
    NO_HISTORY,
    History,
    ScoreChange,
    confirmed_on,
    marked_as_new,
    update_history,
)
from writerid_bench.reports.leaderboard.plots import COLOURS, curve_plot, plots_of
from writerid_bench.reports.leaderboard.provenance import provenance_of
from writerid_bench.reports.leaderboard.table import tables_of
from writerid_bench.reports.leaderboard.titles import curve_title
from writerid_bench.reports.leaderboard.verdict import verdict_of
from writerid_bench.reports.page import render
from writerid_bench.tracking.links import Links
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.workspace import Workspace

HISTORY = "history.json"
FORMATS = {"md": as_markdown, "csv": as_csv, "json": as_json, "tex": as_latex}
SCRIPTS = ("sorting.js", "downloads.js")


class SiteFolder:
    """The leaderboard's folder, with the score history that is stored in it.

    The folder must be a leaderboard, or be new, or hold only hidden files such as `.git`.
    """

    def __init__(self, path: Path) -> None:
        self.path = expanded_path(path).resolve()
        self.history = self._read_history()

    def replace(self, history: History, pages: Mapping[str, str]) -> None:
        """Write the history and the pages, given by file name, unless the user has edited one."""
        try:
            # The history is renamed first and lists the old files too, so that a command which is
            # killed between two renames leaves no file that looks like the user's.
            earlier, checksums = self._read_history(), {}
            for name, text in pages.items():
                new = hashlib.sha256(text.encode()).hexdigest()
                checksums[name] = [new, *self._old_checksums(name, earlier)]
            stored = history.model_copy(update={"checksums": checksums}).model_dump_json()
            replace_files(self.path, {**pages, HISTORY: stored})
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise self._unusable(error) from error

    def _read_history(self) -> History:
        try:
            if (stored := self.path / HISTORY).is_file():
                return History.parse(stored.read_bytes(), stored)
            if self.path.exists() and any(each.name[0] != "." for each in self.path.iterdir()):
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

    def _old_checksums(self, name: str, earlier: History) -> list[str]:
        """List the checksum of the file that will be replaced, if any. Refuse an edited file."""
        if not os.path.lexists(file := self.path / name):
            return []
        recorded = None if earlier.checksums is None else earlier.checksums.get(name, [])
        if not is_unedited(file, recorded, self.path / HISTORY):
            raise InputError(
                f"{file} has changed since the leaderboard was written, and would be lost. "
                "Move that file away or delete it, and the leaderboard keeps its history."
            )
        return [checksum(file)]

    def _unusable(self, error: OSError) -> InputError:
        return InputError(f"Cannot use {self.path}: {error.strerror}. Choose another --out.")


def regenerate(
    workspace: Workspace,
    folder: SiteFolder,
    today: date,
    links: Links | None = None,
    attempts: Mapping[str, Attempt] | None = None,
    accepted: Collection[str] = (),
) -> list[ScoreChange]:
    """Write the leaderboard of a workspace to `folder`, and return how the scores have changed.

    `attempts` holds the last attempt to run each sweep, by the sweep's name. `accepted` names the
    sweeps or entries whose lower scores the user has accepted.
    """
    attempts = attempts or {}
    failed = {name: attempt for name, attempt in sorted(attempts.items()) if attempt.failed}
    if not (tables := tables_of(workspace)) and not failed:
        raise InputError("There is no sweep to rank. Run one first.")
    history, changes = update_history(folder.history, tables, today, attempts, accepted)
    script = "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in SCRIPTS)
    documents = {f"leaderboard.{ending}": write(tables) for ending, write in FORMATS.items()}
    curves = [(each, curve_plot(each)) for each in learning_curves(workspace)]
    page = render(
        "leaderboard/index.html",
        tables=[(table, columns_of(table), plots_of(table, history)) for table in tables],
        titles={table.benchmark.key: wording.heading(table) for table in tables},
        curves=[(curve_title(it.benchmark), it.sweep, plot) for it, plot in curves if plot],
        downloads={name: _packed(text) for name, text in documents.items()},
        new=marked_as_new(history, changes),
        changes={change.identity: change for change in changes},
        first_night=all(len(it.nights) == 1 and it.recent[0].day == today for it in history.series),
        failed=failed,
        confirmed_on=lambda row: confirmed_on(row, attempts),
        last_confirmation=wording.last_confirmation(attempts.values()),
        today=today,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        links=links or Links(None, {}),
        verdict_of=verdict_of,
        provenance_of=provenance_of,
        cells_of=cells_of,
        condition_columns=condition_columns,
        colours=COLOURS,
        formatting=formatting,
        wording=wording,
    )
    folder.replace(
        history, {"index.html": page, "history.csv": history_as_csv(history)} | documents
    )
    return changes


def _packed(text: str) -> str:
    """Return a file as `downloads.js` unpacks it."""
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=3, mtime=0)).decode()
