"""What the mirror needs of an MLflow store, be it a database or a server."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow.entities import ExperimentTag, RunStatus, RunTag

from writerid_bench.errors import InputError
from writerid_bench.tracking.metrics import Metrics
from writerid_bench.tracking.tags import REPLACED
from writerid_bench.tracking.watch import Watch

if TYPE_CHECKING:
    from mlflow.store.tracking.abstract_store import AbstractStore

USER = "writerid-bench"

Files = dict[str, Path | bytes]
"""By their paths among a run's artifacts."""


@dataclass(frozen=True)
class StoredRun:
    id: str
    experiment: str
    status: str
    deleted: bool
    started: int
    artifacts: str
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    """The latest value of each."""


@dataclass(frozen=True)
class Change:
    """What a stored run lacks, or all of a new one."""

    stored: StoredRun | None
    name: str
    status: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: Metrics
    files: Files
    dropped_tags: tuple[str, ...] = ()

    @property
    def ended(self) -> int | None:
        return None if self.status == "RUNNING" else now()


class Store(ABC):
    batch: int
    """How many changes `write` should be given at once."""

    def __init__(self, api: "AbstractStore", name: str, watch: Watch) -> None:
        self.name, self._api, self._watch = name, api, watch
        self.lock: AbstractContextManager[Any] = nullcontext()
        """Held for all writing, where there is one to hold."""

    @abstractmethod
    def runs(self, tag: str, prefix: str, *, running: bool = False) -> list[StoredRun]:
        """Those whose tag starts so, with deleted ones, in the experiments that are not deleted."""

    @abstractmethod
    def write(self, experiment: str, changes: Sequence[Change]) -> None: ...

    @abstractmethod
    def upload(self, run: StoredRun, files: Files) -> None: ...

    @abstractmethod
    def read(self, run: StoredRun, path: str) -> bytes: ...

    @abstractmethod
    def listed(self, run: StoredRun, folder: str) -> set[str]:
        """The paths of the artifacts in a folder."""

    def experiment(self, name: str) -> str:
        """Its id. It is created if need be."""
        with self._watch:
            found = self._api.get_experiment_by_name(name)
            if not found:
                tags = [ExperimentTag("mlflow.experimentKind", "custom_model_development")]
                return str(self._api.create_experiment(name, None, tags))
        if found.lifecycle_stage != "active":
            raise InputError(
                f"The experiment '{name}' has been deleted. To track into it again, set "
                f"MLFLOW_TRACKING_URI to {self.name} and run "
                f"`mlflow experiments restore -x {found.experiment_id}`."
            )
        return str(found.experiment_id)

    def tag(self, run: StoredRun, name: str, value: str) -> None:
        with self._watch:
            self._api.set_tag(run.id, RunTag(name, value))

    def close(self, run: StoredRun) -> None:
        """A run that nobody will finish."""
        if run.status == "RUNNING" and not run.deleted:
            with self._watch:
                self._api.update_run_info(run.id, RunStatus.KILLED, now(), None)

    def discard(self, run: StoredRun) -> None:
        """MLflow cannot take a metric back, so an outdated run goes to its bin."""
        self.close(run)
        self.tag(run, REPLACED, "true")
        with self._watch:
            self._api.delete_run(run.id)


def now() -> int:
    return int(1000 * time.time())


def content_of(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()
