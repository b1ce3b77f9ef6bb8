"""The folder that holds results, sweep records, caches and the embedded MLflow store."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.keys import key_of
from writerid_bench.results.cache import ArrayCache
from writerid_bench.results.record import Failure, SweepRecord
from writerid_bench.results.result import DAMAGE, Result
from writerid_bench.results.stored import Stored


class Workspace:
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
        if self._marker.is_file():
            Stored.read(self._marker)

    def create(self) -> None:
        if self._marker.is_file():
            return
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

    def require(self) -> None:
        if not self._marker.is_file():
            raise InputError(
                f"There is no workspace at {self.root}. Run a sweep first, or give --workspace."
            )

    def result_path(self, result_id: str) -> Path:
        return self.root / "results" / f"{result_id}.parquet"

    def result(self, result_id: str) -> Result | None:
        """None if missing or damaged; the next run computes it."""
        if result_id not in self._results:
            with suppress(OSError, *DAMAGE):
                self._results[result_id] = Result.read(self.result_path(result_id))
        return self._results.get(result_id)

    def results(self, ids: Iterable[str]) -> dict[str, Result]:
        return {each: result for each in ids if (result := self.result(each))}

    def all_results(self) -> dict[str, Result]:
        return self.results(sorted(path.stem for path in self.root.glob("results/*.parquet")))

    def pictures(self, trial_key: str) -> Path:
        return self.root / "pictures" / trial_key

    def record_path(self, sweep: str) -> Path:
        readable = re.sub(r"[^A-Za-z0-9_-]+", "-", sweep)[:60].strip("-")
        return self.root / "sweeps" / f"{readable}.{key_of(sweep)[:8]}.json".lstrip(".")

    def records(self) -> list[SweepRecord]:
        """Each sweep's latest."""
        return [SweepRecord.read(path) for path in sorted(self.root.glob("sweeps/[!.]*.json"))]

    def pruned_path(self, key: str) -> Path:
        return self.root / "pruned" / f"{key}.json"

    def failure_path(self, trial_key: str) -> Path:
        return self.root / "failures" / f"{trial_key}.json"

    def failures(self, trial_keys: Iterable[str]) -> dict[str, Failure]:
        failures = {}
        for key in trial_keys:
            with suppress(FileNotFoundError):
                failures[key] = Failure.read(self.failure_path(key))
        return failures
