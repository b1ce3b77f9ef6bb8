"""Bringing MLflow into line with a sweep's results. Doing it twice changes nothing."""

import time
from typing import Literal

from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as StoredRun

from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.keys import key_of
from writerid_bench.results.record import SweepRecord
from writerid_bench.results.workspace import Workspace
from writerid_bench.tracking.runs import KIND, Run, child_runs, parent_run
from writerid_bench.tracking.store import EmbeddedStore

IDENTITY = "writerid.identity"
CONTENT = "writerid.content"
REPLACED = "writerid.replaced"
ERROR = "writerid.error"
PARENT = "mlflow.parentRunId"
LONGEST_TAG = 5_000

Status = Literal["RUNNING", "FINISHED", "KILLED"]


class Mirror:
    def __init__(self, record: SweepRecord, workspace: Workspace) -> None:
        self._record, self._workspace = record, workspace
        self._store = EmbeddedStore(workspace)
        self._client = self._store.client()

    def update(self, status: Status) -> None:
        """`status` is the sweep's, and goes to the runs that are neither complete nor failed."""
        with self._store.lock:
            experiment = self._experiment()
            board = Scoreboard(self._record, self._workspace)
            stored = self._stored_runs(experiment)
            parent = parent_run(board)
            parent_id = self._write(parent, stored.pop(parent.identity, None), experiment, status)
            for run in child_runs(board):
                earlier = stored.pop(run.identity, None)
                self._write(run, earlier, experiment, status, parent_id)
            if status != "RUNNING":
                for left_over in stored.values():
                    self._close(left_over)

    def _experiment(self) -> str:
        name = self._record.benchmark.name
        if experiment := self._client.get_experiment_by_name(name):
            if experiment.lifecycle_stage != "active":
                raise InputError(
                    f"The experiment '{name}' has been deleted. To track into it again, set "
                    f"MLFLOW_TRACKING_URI to {self._store.uri} and run "
                    f"`mlflow experiments restore -x {experiment.experiment_id}`."
                )
            return str(experiment.experiment_id)
        place = f"{self._store.artifacts}/{key_of(name)[:8]}"
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return str(self._client.create_experiment(name, place, tags))

    def _stored_runs(self, experiment: str) -> dict[str, StoredRun]:
        """This sweep's runs by identity, with those that the user has deleted."""
        query = f"tags.`{IDENTITY}` LIKE '{key_of(self._record.name)}%'"
        runs: list[StoredRun] = []
        token = None
        while True:
            page = self._client.search_runs([experiment], query, ViewType.ALL, page_token=token)
            runs += page
            if not (token := page.token):
                return {r.data.tags[IDENTITY]: r for r in runs if REPLACED not in r.data.tags}

    def _write(
        self,
        run: Run,
        stored: StoredRun | None,
        experiment: str,
        status: Status,
        parent_id: str | None = None,
    ) -> str:
        state = "FAILED" if run.traceback else "FINISHED" if run.complete else status
        files = sorted(path.name for path in run.files)
        content = key_of(run.name, run.tags, run.metrics, files, run.traceback, state)
        if stored and (_deleted(stored) or stored.data.tags.get(CONTENT) == content):
            return str(stored.info.run_id)
        if stored and _contradicts(stored, run):
            if status == "RUNNING":
                return str(stored.info.run_id)
            self._replace(stored)
            stored = None
        if stored is None:
            tags = {IDENTITY: run.identity, **run.tags} | ({PARENT: parent_id} if parent_id else {})
            stored = self._client.create_run(experiment, tags=tags, run_name=run.name)
        self._fill(stored, run)
        run_id = str(stored.info.run_id)
        if state == "RUNNING":
            self._client.update_run(run_id, state)
        else:
            self._client.set_terminated(run_id, state)
        # Last, so that a run cut short while it is written is written again.
        self._client.set_tag(run_id, CONTENT, content)
        return run_id

    def _fill(self, stored: StoredRun, run: Run) -> None:
        run_id, now = stored.info.run_id, int(1000 * time.time())
        tags = run.tags | {"mlflow.runName": run.name}
        if run.traceback:
            tags[ERROR] = run.traceback[-LONGEST_TAG:]
            self._client.log_text(run_id, run.traceback, "traceback.txt")
        elif ERROR in stored.data.tags:
            self._client.delete_tag(run_id, ERROR)
            self._client.log_text(run_id, "The failed trials have since run.\n", "traceback.txt")
        self._client.log_batch(
            run_id,
            [
                Metric(name, value, now, step)
                for name, series in run.metrics.items()
                if name not in stored.data.metrics
                for step, value in series.items()
            ],
            [Param(*item) for item in run.params.items() if item[0] not in stored.data.params],
            [RunTag(*item) for item in tags.items() if item not in stored.data.tags.items()],
            synchronous=True,
        )
        for path, folder in run.files.items():
            self._client.log_artifact(run_id, str(path), folder or None)

    def _close(self, stored: StoredRun) -> None:
        """For a run that the sweep dropped: a configuration stays true, but an entry does not."""
        if _deleted(stored):
            return
        if stored.data.tags[KIND] == "entry":
            self._replace(stored)
        elif stored.info.status == "RUNNING":
            self._client.set_terminated(stored.info.run_id, "KILLED")

    def _replace(self, stored: StoredRun) -> None:
        """MLflow cannot take a metric back, so a run with an outdated one goes to its bin."""
        if stored.info.status == "RUNNING":
            self._client.set_terminated(stored.info.run_id, "KILLED")
        self._client.set_tag(stored.info.run_id, REPLACED, "true")
        self._client.delete_run(stored.info.run_id)


def _deleted(stored: StoredRun) -> bool:
    return bool(stored.info.lifecycle_stage != "active")


def _contradicts(stored: StoredRun, run: Run) -> bool:
    latest = {name: series[max(series)] for name, series in run.metrics.items()}
    return any(latest.get(name) != value for name, value in stored.data.metrics.items())
