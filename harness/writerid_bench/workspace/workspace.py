"""The workspace folder: where results, records, models and cached features lie."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from writerid_bench.arrays import Arrays
from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write, expanded_path
from writerid_bench.keys import key_of
from writerid_bench.stored import FORMAT, Stored
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.records import Failure, SweepRecord
from writerid_bench.workspace.results import DAMAGE, Result

WRITTEN_BY_RUNS = (".", "attempts", "cache", "drivers", "models", "results", "sweeps")
HEX = "[0-9a-f]"


@dataclass(frozen=True)
class ArrayCache:
    """A folder of safetensors files by key. It caches features, checkpoints or fitted models."""

    folder: Path

    def __contains__(self, key: str) -> bool:
        return self._path(key).is_file()

    def get(self, key: str) -> Arrays | None:
        """Return the arrays under a key, or None if their file is missing or damaged."""
        try:
            return load_file(self._path(key))
        except (FileNotFoundError, SafetensorError):
            return None

    def put(self, key: str, arrays: Arrays) -> None:
        """Store arrays under a key atomically."""
        contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
        with atomic_write(self._path(key)) as scratch:
            scratch.write_bytes(save(contiguous, metadata={"format": str(FORMAT)}))

    def discard(self, key: str) -> None:
        """Delete the arrays under a key, if there are any."""
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"


class Workspace:
    """The folder that holds all that runs store. Opening it writes nothing."""

    def __init__(self, root: Path) -> None:
        self.root = expanded_path(root).resolve()
        self.images = self.root / "cache" / "images"
        self.servers = self.root / "cache" / "servers"
        self.drivers = self.root / "drivers"
        self.stages = ArrayCache(self.root / "cache" / "stages")
        self.fits = ArrayCache(self.root / "models")
        self.checkpoints = ArrayCache(self.root / "cache" / "checkpoints")
        self._marker = self.root / "workspace.json"
        self._results: dict[str, Result] = {}
        if self.exists:
            self._check_marker()

    def _check_marker(self) -> None:
        try:
            Stored.parse(self._marker.read_bytes(), self._marker)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self._marker} is another program's file, or is damaged. Choose another "
                "--workspace. If this is your workspace, move that file away and run a sweep."
            ) from error

    @property
    def exists(self) -> bool:
        """Whether the folder has been made a workspace."""
        return self._marker.is_file()

    @property
    def read_only(self) -> bool:
        """Whether any folder that a run writes to is not writable."""
        parts = (self.root / part for part in WRITTEN_BY_RUNS)
        return any(part.exists() and not os.access(part, os.W_OK) for part in parts)

    def create(self) -> None:
        """Make the workspace if there is none, for a command that will write to it."""
        self.require_writable()
        if self.exists:
            return
        if (database := self.root / "mlflow.db").exists() and not self._was_run_in():
            raise InputError(
                f"{self.root} is not a workspace, and making it one would change your {database}. "
                "Choose another --workspace."
            )
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            if not any(self.root.iterdir()):
                # It holds handwriting, which must not slip into a repository.
                (self.root / ".gitignore").write_text("*\n")
            Stored().write(self._marker)
        except OSError as error:
            raise InputError(
                f"Cannot make a workspace at {self.root}: {error.strerror}. "
                "Choose another --workspace."
            ) from error

    def _was_run_in(self) -> bool:
        """Return whether the folder is a workspace that has only lost its marker."""
        traces = ("drivers/family", f"results/{HEX * 24}.parquet")
        return any(any(self.root.glob(each)) for each in traces) or bool(self.readable_records())

    def require(self) -> None:
        """Raise an InputError unless the workspace exists."""
        if not self.exists:
            raise InputError(
                f"There is no workspace at {self.root}. Run a sweep first, or give --workspace."
            )

    def require_writable(self) -> None:
        """Raise an InputError if the workspace is read-only."""
        if self.read_only:
            raise InputError(
                f"The workspace {self.root} is read-only, and this command writes to it. "
                "Make it writable, or choose another --workspace."
            )

    def result_path(self, result_id: str) -> Path:
        """Return the path of a result's Parquet file."""
        return self.root / "results" / f"{result_id}.parquet"

    def result(self, result_id: str) -> Result | None:
        """Return a result, or None if it is missing or damaged and so must be computed."""
        if result_id not in self._results:
            with suppress(OSError, *DAMAGE):
                self._results[result_id] = Result.read(self.result_path(result_id))
        return self._results.get(result_id)

    def results(self, ids: Iterable[str]) -> dict[str, Result]:
        """Return the results with these ids that can be read, by id."""
        return {each: result for each in ids if (result := self.result(each))}

    def all_results(self) -> dict[str, Result]:
        """Return every readable result by id, whether or not a sweep lists it."""
        return self.results(sorted(path.stem for path in self.root.glob("results/*.parquet")))

    def pictures(self, trial_key: str) -> Path:
        """Return the folder of the pictures that a trial's fit has made."""
        return self.root / "pictures" / trial_key

    def record_path(self, sweep: str) -> Path:
        """Return the path of a sweep's record. Any name gives a distinct path in `sweeps/`."""
        readable = re.sub(r"[^A-Za-z0-9_-]+", "-", sweep)[:60].strip("-")
        return self.root / "sweeps" / f"{readable}.{key_of(sweep)[:8]}.json".lstrip(".")

    def records(self) -> list[SweepRecord]:
        """Return each sweep's latest record, and raise an InputError if one is damaged."""
        return [SweepRecord.read(path) for path in _stored_files(self.root / "sweeps")]

    def readable_records(self) -> dict[str, SweepRecord]:
        """Return the undamaged records by their sweeps' names."""
        return {record.name: record for record in _readable(SweepRecord, self.root / "sweeps")}

    def attempt_path(self, sweep: str) -> Path:
        """Return the path of the file that describes a sweep's last attempt to run."""
        return self.root / "attempts" / self.record_path(sweep).name

    def attempts(self) -> dict[str, Attempt]:
        """Return each sweep's last attempt by name, and raise an InputError if one is damaged."""
        attempts = map(Attempt.read, _stored_files(self.root / "attempts"))
        return {attempt.sweep: attempt for attempt in attempts}

    def readable_attempts(self) -> dict[str, Attempt]:
        """Return the undamaged last attempts by their sweeps' names."""
        return {attempt.sweep: attempt for attempt in _readable(Attempt, self.root / "attempts")}

    def forget(self, sweep: str) -> None:
        """Delete a sweep's record and last attempt. Its results stay."""
        self.record_path(sweep).unlink(missing_ok=True)
        self.attempt_path(sweep).unlink(missing_ok=True)

    def pruned_path(self, key: str) -> Path:
        """Return the path of a pruned configuration's validation curve."""
        return self.root / "pruned" / f"{key}.json"

    def failure_path(self, trial_key: str) -> Path:
        """Return the path of a failed trial's traceback."""
        return self.root / "failures" / f"{trial_key}.json"

    def failures(self, trial_keys: Iterable[str]) -> dict[str, Failure]:
        """Return the stored failures of these trials, by trial key."""
        failures = {}
        for key in trial_keys:
            with suppress(FileNotFoundError):
                failures[key] = Failure.read(self.failure_path(key))
        return failures


def _stored_files(folder: Path) -> list[Path]:
    """Return the files that are named as `record_path` names them. Others are the user's."""
    patterns = (f"[!.]*.{HEX * 8}.json", f"{HEX * 8}.json")
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def _readable[Kind: Stored](kind: type[Kind], folder: Path) -> Iterator[Kind]:
    for path in _stored_files(folder):
        with suppress(InputError, FileNotFoundError):
            yield kind.read(path)
