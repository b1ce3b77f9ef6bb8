"""The harness's cost per empty trial, and the driver's memory, as a sweep goes on: trials [N]"""

import json
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.speed.timing import PROGRAM

FOLDS = PARTS = 5


def main(trials: int = 5000) -> None:
    method = f"{Path(__file__).resolve().with_name('empty.py')}:Empty"
    entry = {"method": method, "number": {"grid": list(range(trials // FOLDS))}}
    marks = {f"[{max(1, trials * part // PARTS)}/" for part in range(PARTS + 1)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.yaml").write_text(json.dumps({"methods": [entry]}))
        start, seen = time.perf_counter(), []
        output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with psutil.Popen([PROGRAM, "run", "empty.yaml"], cwd=folder, **output) as driver:
            for line in driver.stderr:
                if line.startswith(tuple(marks)):
                    cpu = sum(driver.cpu_times()[:2])
                    seen.append((time.perf_counter(), cpu, driver.memory_info().rss))
        total = time.perf_counter() - start
    if driver.returncode:
        sys.exit(f"the sweep exited with {driver.returncode}")
    print("| trials | ms a trial | the driver's CPU ms | the driver's MB |\n|" + " ---: |" * 4)
    for part, (before, after) in enumerate(pairwise(seen), start=1):
        wall, cpu = (1000 * (after[i] - before[i]) * PARTS / trials for i in range(2))
        print(f"| to {trials * part // PARTS:,} | {wall:.1f} | {cpu:.1f} | {after[2] / 1e6:.0f} |")
    print(f"\nWhole process: {total:.0f} s, or {1000 * total / trials:.1f} ms a trial.")
    before, after = seen[0][0] - start, start + total - seen[-1][0]
    print(f"{before:.0f} s came before the first, and {after:.0f} s after the last.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
