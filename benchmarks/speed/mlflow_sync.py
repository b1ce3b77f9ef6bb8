"""CPU time of syncing to MLflow, on copies of one configuration from a finished workspace.

python benchmarks/speed/mlflow_sync.py WORKSPACE TRIALS...
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.keys import key_of
from writerid_bench.tracking.client import connected
from writerid_bench.tracking.sync import SweepSync
from writerid_bench.workspace.locks import driving
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.results import write_result
from writerid_bench.workspace.workspace import Workspace


def multiplied(source: Workspace, into: Workspace, count: int) -> SweepRecord:
    """Write `count` copies of the first configuration's results, and return their sweep."""
    record = source.records()[0]
    entry, configurations = record.entries[0], []
    model = entry.configurations[0]
    for number in range(count // len(model.trials)):
        trials = []
        for trial in model.trials:
            result, key = source.result(trial.results[0]), key_of(trial.key, number)
            info = result.info.model_copy(update={"id": key})
            write_result(into.result_path(key), info, pq.read_table(result.path).to_pydict())
            trials.append(trial.model_copy(update={"key": key, "results": [key]}))
        own = {"key": key_of(number), "label": str(number), "trials": trials}
        configurations.append(model.model_copy(update=own))
    entries = [entry.model_copy(update={"configurations": configurations})]
    return record.model_copy(update={"entries": entries, "test_warps": record.test_warps[:1]})


def measure(source: Workspace, into: Workspace, count: int) -> None:
    """Print the time of creating a store, of a first sync, and of a second one."""
    with driving(into) as driver, connected(None, into) as client:
        board = Scoreboard(multiplied(source, into, count), into)
        start = time.process_time()
        client.connect()
        print(f"importing MLflow and a new store: {time.process_time() - start:.2f} s")
        for case in ("all new", "unchanged"):
            start = time.process_time()
            SweepSync(client, board, driver, "FINISHED").run()
            each = 1000 * (time.process_time() - start) / count
            print(f"{count:,} trials, {case}: {each:.2f} ms a trial")


def main(source: str, *counts: str) -> None:
    """Measure a sweep of each size in a new workspace."""
    for count in map(int, counts):
        with TemporaryDirectory() as folder:
            measure(Workspace(Path(source)), Workspace(Path(folder)), count)


if __name__ == "__main__":
    main(*sys.argv[1:])
