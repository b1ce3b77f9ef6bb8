"""Adaptive search beside the full grid, on fold 0 of `encoder-search`: search.py [SEED...]

Compute is the CPU time of the whole command with all its workers, each in a new workspace.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from ruamel.yaml import YAML

from writerid_bench import load_results
from writerid_bench.config.loading import find_sweep

PROGRAM = Path(sys.executable).with_name("writerid-bench")


def measure(sweep: dict) -> tuple[float, int, float]:
    """The winner's validation score, the trials that finished, and CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(json.dumps(sweep))
        command, used = [PROGRAM, "run", "sweep.yaml", "--folds", "0"], {}
        with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    for process in (driver, *driver.children(recursive=True)):
                        used[process.pid] = sum(process.cpu_times()[:2])
                time.sleep(0.5)
        if driver.returncode:
            sys.exit(driver.returncode)
        results = load_results(Path(folder, "writerid-runs"))
    return 100 * results.val_top1.max(), len(results), sum(used.values())


def main(seeds: list[int]) -> None:
    grid = YAML(typ="safe", pure=True).load(find_sweep("encoder-search"))
    choices = json.loads(json.dumps(grid).replace('"grid"', '"choice"'))
    sweeps = {}
    for seed in seeds:
        asha = {"pruning": "asha", "seed": seed}
        optuna = asha | {"algorithm": "optuna", "samples": 32, "batch": 8}
        sweeps[f"ASHA, seed {seed}"] = grid | {"search": asha}
        sweeps[f"optuna and ASHA, seed {seed}"] = choices | {"search": optuna}
    sweeps["the full grid"] = grid | {"search": {}}
    print("| Search | Validation | Finished | CPU seconds |\n| --- | ---: | ---: | ---: |")
    for title, sweep in sweeps.items():
        score, finished, seconds = measure(sweep)
        print(f"| {title} | {score:.2f} | {finished} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [0])
