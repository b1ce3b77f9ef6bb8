"""CPU time of the MLflow mirror, on copies of one configuration from a finished workspace.

python benchmarks/speed/mirror.py WORKSPACE TRIALS...
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.keys import key_of
from writerid_bench.tracking.mirror import Mirror
from writerid_bench.tracking.sqlite import embedded_store
from writerid_bench.workspace.locks import driving
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.results import write_result
from writerid_bench.workspace.workspace import Workspace


def multiplied(source: Workspace, into: Workspace, count: int) -> SweepRecord:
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


def main(source: str, *counts: str) -> None:
    for count in map(int, counts):
        with TemporaryDirectory() as folder, driving(into := Workspace(Path(folder))) as driver:
            board = Scoreboard(multiplied(Workspace(Path(source)), into, count), into)
            start = time.process_time()
            store = embedded_store(into)
            print(f"a new store: {time.process_time() - start:.2f} s")
            for case in ("all new", "unchanged"):
                start = time.process_time()
                Mirror(store, board, driver, "FINISHED").update()
                each = 1000 * (time.process_time() - start) / count
                print(f"{count:,} trials, {case}: {each:.2f} ms a trial")


if __name__ == "__main__":
    main(*sys.argv[1:])
