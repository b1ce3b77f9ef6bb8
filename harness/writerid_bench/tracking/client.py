"""The one way to reach MLflow, whether its store is a SQLite file, a database or a server.

MLflow takes seconds to import, so it is imported at the first request, in the thread that makes it.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write
from writerid_bench.keys import key_of
from writerid_bench.process_state import environment, log_level_kept
from writerid_bench.tracking import sqlite_store, tags
from writerid_bench.tracking.address import Address, wait_for_credentials
from writerid_bench.workspace.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

USER = "writerid-bench"
PAGE_SIZE = 200
METRICS_PER_BATCH = 800
"""A batch holds 1,000 items, of which 100 may be parameters and 100 tags."""
CONFLICTS = ("RESOURCE_ALREADY_EXISTS", "INVALID_PARAMETER_VALUE", "BAD_REQUEST")
"""What MLflow answers when another driver has just created or deleted the same thing."""

Metrics = dict[str, dict[int, float]]
"""Each metric's values by step."""
Files = dict[str, Path | bytes]
"""Files or their content, by their paths among a run's artifacts."""


class TrackingError(Exception):
    """A request to MLflow failed. The message is one short line without credentials."""

    def __init__(self, message: str, *, conflict: bool = False) -> None:
        super().__init__(message)
        self.conflict = conflict
        """Whether another driver may have been in the way, so that a retry is likely to work."""


@dataclass(frozen=True)
class StoredRun:
    """A run as MLflow had it when it was last read, with the latest value of each metric."""

    id: str
    experiment: str
    status: str
    deleted: bool
    started: int
    artifact_uri: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]


class Client:
    """Reads and writes runs at `address`, or without one in the workspace's own store.

    Use it in a `with` block. Once the block has ended, a thread that was left behind with the
    client can make no further request.
    """

    def __init__(self, address: Address | None, workspace: Workspace) -> None:
        self.address = address or Address.of_file(sqlite_store.database_of(workspace))
        self.shared = address is not None
        self._file = file = self.address.file
        self.lock: AbstractContextManager[Any] = (
            FileLock(file.with_suffix(".lock")) if file else nullcontext()
        )
        """Keeps other drivers from writing. Only a SQLite store has a real lock."""
        self.workspace, self._open = workspace, False
        self._request_start: float | None = None

    def __enter__(self) -> Self:
        _settings.apply(self.address)
        self._open = True
        return self

    def __exit__(self, *error: object) -> None:
        self._open = False
        _settings.restore()

    @property
    def waited(self) -> float:
        """The seconds for which the current request has been unanswered. A file cannot hang."""
        start = self._request_start
        return 0.0 if start is None or self._file else time.monotonic() - start

    def connect(self) -> None:
        """Import MLflow and open the store, which is created if it is a new SQLite file."""
        with self._request():
            pass

    def experiment_id(self, name: str) -> str:
        """Return the id of the named experiment, which is created if there is none."""
        with self._request() as mlflow:
            found = mlflow.get_experiment_by_name(name)
            if not found:
                kind = {"mlflow.experimentKind": "custom_model_development"}
                created = mlflow.create_experiment(name, self._artifact_location(name), kind)
                if not self.shared:
                    sqlite_store.record_experiment_ids(mlflow, self.workspace)
                return str(created)
        if found.lifecycle_stage != "active":
            raise InputError(
                f"The experiment '{name}' has been deleted. To track into it again, set "
                f"MLFLOW_TRACKING_URI to {self.address.public} and run "
                f"`mlflow experiments restore -x {found.experiment_id}`."
            )
        return str(found.experiment_id)

    def experiment_tags(self, experiment: str) -> dict[str, str]:
        """Return the tags of the experiment with that id."""
        with self._request() as mlflow:
            return dict(mlflow.get_experiment(experiment).tags)

    def set_experiment_tag(self, experiment: str, name: str, value: str) -> None:
        """Add a tag to an experiment, or change its value."""
        with self._request() as mlflow:
            mlflow.set_experiment_tag(experiment, name, value)

    def delete_experiment_tag(self, experiment: str, name: str) -> None:
        """Remove a tag that the experiment has."""
        with self._request() as mlflow:
            mlflow.delete_experiment_tag(experiment, name)

    def search(self, tag: str, prefix: str, *, running: bool = False) -> list[StoredRun]:
        """Return the runs, even deleted ones, whose `tag` starts with `prefix`."""
        from mlflow.entities import ViewType

        ids = [each.experiment_id for each in self._pages(lambda it: it.search_experiments)]
        runs = self._pages(
            lambda it: it.search_runs,
            experiment_ids=ids,
            filter_string=f"tags.`{tag}` LIKE '{prefix}%'" + " AND status = 'RUNNING'" * running,
            run_view_type=ViewType.ALL,
            # Oldest first, so that runs created meanwhile do not shift the pages.
            order_by=["attributes.start_time ASC"],
        )
        return list({run.info.run_id: _stored(run) for run in runs}.values())

    def create_run(self, experiment: str, run_tags: Mapping[str, str]) -> StoredRun:
        """Create a run with the status RUNNING. Its name is its tag `mlflow.runName`."""
        with self._request() as mlflow:
            return _stored(mlflow.create_run(experiment, tags={tags.USER: USER, **run_tags}))

    def log(
        self, run: StoredRun, metrics: Metrics, params: dict[str, str], run_tags: dict[str, str]
    ) -> None:
        """Add metrics, parameters and tags to a run in few requests, with the tags in the last."""
        from mlflow.entities import Metric, Param, RunTag

        # With the run's own start as its time, a point that two drivers both send is stored once.
        points = [
            Metric(name, value, run.started, step)
            for name, series in metrics.items()
            for step, value in series.items()
        ]
        while len(points) > METRICS_PER_BATCH:
            with self._request() as mlflow:
                mlflow.log_batch(run.id, points[:METRICS_PER_BATCH], synchronous=True)
            del points[:METRICS_PER_BATCH]
        new_params = [Param(*item) for item in params.items()]
        new_tags = [RunTag(*item) for item in run_tags.items()]
        with self._request() as mlflow:
            mlflow.log_batch(run.id, points, new_params, new_tags, synchronous=True)

    def delete_tag(self, run: StoredRun, name: str) -> None:
        """Remove a tag that the run has."""
        with self._request() as mlflow:
            mlflow.delete_tag(run.id, name)

    def set_status(self, run: StoredRun, status: str) -> None:
        """Set a run's status. Any status but RUNNING also sets its end time to now."""
        with self._request() as mlflow:
            if status != "RUNNING":
                mlflow.set_terminated(run.id, status)
            elif run.status != status:
                mlflow.update_run(run.id, status)

    def mark_killed(self, run: StoredRun) -> None:
        """End a run that nobody will finish, if it is still RUNNING."""
        if run.status == "RUNNING" and not run.deleted:
            self.set_status(run, "KILLED")

    def discard(self, run: StoredRun) -> None:
        """Move a run to MLflow's bin, tagged so that it is not taken for a user's deletion."""
        self.mark_killed(run)
        self.log(run, {}, {}, {tags.REPLACED: "true"})
        with self._request() as mlflow:
            mlflow.delete_run(run.id)

    def upload(self, run: StoredRun, files: Files) -> None:
        """Store files among a run's artifacts."""
        self._require_reachable_artifacts(run)
        location = urlsplit(run.artifact_uri)
        for path, file in files.items():
            content = file if isinstance(file, bytes) else file.read_bytes()
            with self._request() as mlflow:
                if self._file and location.scheme == "file":
                    # MLflow would use the folder it remembers for this id, from before a move.
                    with atomic_write(Path(unquote(location.path), path)) as scratch:
                        scratch.write_bytes(content)
                    continue
                with TemporaryDirectory() as temporary:
                    folder, _, name = path.rpartition("/")
                    (copy := Path(temporary, name)).write_bytes(content)
                    mlflow.log_artifact(run.id, str(copy), folder or None)

    def read(self, run: StoredRun, path: str) -> bytes:
        """Return the content of one of a run's artifacts."""
        self._require_reachable_artifacts(run)
        with TemporaryDirectory() as scratch, self._request() as mlflow:
            return Path(mlflow.download_artifacts(run.id, path, scratch)).read_bytes()

    def read_folder(self, run: StoredRun, folder: str, names: Collection[str]) -> dict[str, bytes]:
        """Return the content of those of the named files that a folder of artifacts has."""
        self._require_reachable_artifacts(run)
        with TemporaryDirectory() as scratch, self._request() as mlflow:
            listed = {PurePosixPath(it.path).name for it in mlflow.list_artifacts(run.id, folder)}
            if found := listed.intersection(names):
                # One download of the folder takes far fewer requests than one for each file.
                mlflow.download_artifacts(run.id, folder, scratch)
            return {name: Path(scratch, folder, name).read_bytes() for name in found}

    @cached_property
    def _mlflow(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if self._file:
            with self.lock:
                mlflow = sqlite_store.open_store(self._file)
                if not self.shared:
                    sqlite_store.follow_move(mlflow, self._file)
                    sqlite_store.record_experiment_ids(mlflow, self.workspace)
                return mlflow
        if self.address.is_server:
            return MlflowClient(self.address.public)
        from sqlalchemy import NullPool, create_engine

        with self._timed():
            # MLflow would retry a dead database for minutes.
            create_engine(self.address.uri, poolclass=NullPool).connect().close()
        return MlflowClient(self.address.uri)

    @contextmanager
    def _request(self) -> Iterator["MlflowClient"]:
        """Time the calls in the block, and raise whatever they raise as a TrackingError."""
        if self.address.is_server:
            wait_for_credentials()
        if not self._open:
            raise TrackingError("The connection to MLflow has been closed.")
        try:
            mlflow = self._mlflow
            with self._timed():
                yield mlflow
        except InputError:
            raise
        except Exception as error:
            conflict = getattr(error, "error_code", None) in CONFLICTS
            raise TrackingError(self.address.explain(error), conflict=conflict) from None

    @contextmanager
    def _timed(self) -> Iterator[None]:
        self._request_start = time.monotonic()
        try:
            yield
        finally:
            self._request_start = None

    def _pages(self, search: Callable[["MlflowClient"], Any], **query: object) -> Iterator[Any]:
        token = None
        while True:
            with self._request() as mlflow:
                page = search(mlflow)(**query, max_results=PAGE_SIZE, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _artifact_location(self, experiment: str) -> str | None:
        """A server chooses the folder of a new experiment's artifacts itself."""
        if self.address.is_server:
            return None
        beside = self._file or sqlite_store.database_of(self.workspace)
        chosen = None if self._file else os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT")
        root = chosen or sqlite_store.artifacts_of(beside).as_uri()
        return f"{root.rstrip('/')}/{key_of(experiment)}"

    def _require_reachable_artifacts(self, run: StoredRun) -> None:
        """MLflow would take a path on a remote server's disk for one on this machine's."""
        location, host = urlsplit(run.artifact_uri), urlsplit(self.address.public).hostname
        remote = self.address.is_server and host not in ("localhost", "127.0.0.1", "::1")
        # A run's artifacts lie in ROOT/EXPERIMENT/RUN/artifacts.
        root = Path(unquote(location.path)).parent.parent.parent
        if remote and location.scheme in ("", "file") and not root.is_dir():
            raise InputError(
                f"{self.address.public} keeps this experiment's artifacts in {root}, which this "
                "machine does not have. Mount that folder here, or start the server with "
                "--serve-artifacts and rename the experiment, so that a new one is created."
            )


@contextmanager
def connected(uri: str | None, workspace: Workspace) -> Iterator[Client]:
    """Give a client to a command that cannot do without one. A failed request is an InputError."""
    address = Address.parse(uri) if uri else None
    if address and address.file and not address.file.is_file():
        raise InputError(f"There is no MLflow store at {address.file}. Check the tracking URI.")
    try:
        with Client(address, workspace) as client:
            yield client
    except TrackingError as error:
        advice = " Check that it is up, and the tracking URI and credentials." if address else ""
        raise InputError(f"Cannot use MLflow. {error}{advice}") from None


class _ProcessSettings:
    """MLflow's environment variables and loggers, which are changed only while a client is open."""

    def __init__(self) -> None:
        self._lock, self._clients, self._undo = threading.Lock(), 0, ExitStack()

    def apply(self, address: Address) -> None:
        defaults = {
            # MLflow would retry for minutes, and repeat a request that created a run.
            "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
            "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
            "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
        }
        variables = {name: os.environ.get(name, value) for name, value in defaults.items()} | {
            # Importing MLflow would replace the handlers of its own and other libraries' loggers.
            "MLFLOW_CONFIGURE_LOGGING": "false",
            "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        }
        with self._lock:
            self._clients += 1
            self._undo.enter_context(environment(variables | address.login_variables))
            # Whatever fails is raised too, and a log line could hold a credential.
            for name in ("mlflow", "alembic"):
                self._undo.enter_context(log_level_kept(name)).setLevel(logging.CRITICAL)

    def restore(self) -> None:
        with self._lock:
            self._clients -= 1
            if not self._clients:
                self._undo.close()


_settings = _ProcessSettings()


def _stored(run: "Run") -> StoredRun:
    return StoredRun(
        id=run.info.run_id,
        experiment=run.info.experiment_id,
        status=run.info.status,
        deleted=run.info.lifecycle_stage != "active",
        started=run.info.start_time,
        artifact_uri=run.info.artifact_uri,
        tags=run.data.tags,
        params=run.data.params,
        metrics=run.data.metrics,
    )
