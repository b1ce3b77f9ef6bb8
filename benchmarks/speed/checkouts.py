"""This checkout against another one, on cold sweeps: checkouts.py CHECKOUT PAIRS SWEEP...

CHECKOUT is a folder with `harness/` in it, such as `git archive` gives. Each sweep runs PAIRS times
on either side in turn, as a whole process with a new workspace. It needs an idle machine.
"""

import compileall
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.speed.timing import PROGRAM, timed

HERE = Path(__file__).resolve().parents[2]


def cold_run(checkout: Path, sweep: str) -> float:
    with tempfile.TemporaryDirectory() as workspace:
        package = f"PYTHONPATH={checkout / 'harness'}"
        return timed("env", package, PROGRAM, "run", sweep, "--workspace", workspace).seconds


def main(other: str, pairs: str, *sweeps: str) -> None:
    checkouts = Path(other).resolve(), HERE
    for checkout in checkouts:
        if not (checkout / "harness/writerid_bench").is_dir():
            sys.exit(f"{checkout} is not a checkout of this package.")
        # An installed package has its bytecode, and has compiled its kernels on its first run.
        compileall.compile_dir(checkout / "harness", quiet=1)
        cold_run(checkout, str(HERE / "benchmarks/speed/tiny.yaml"))
    print("| sweep | the other | ours | ratio of medians |\n| --- | --- | --- | ---: |")
    for sweep in sweeps:
        runs = [[cold_run(each, sweep) for each in checkouts] for _ in range(int(pairs))]
        theirs, ours = sides = list(zip(*runs, strict=True))
        times = " | ".join(", ".join(f"{each:.1f}" for each in side) + " s" for side in sides)
        print(f"| {Path(sweep).stem} | {times} | {median(theirs) / median(ours):.2f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or not sys.argv[2].isdecimal():
        sys.exit(__doc__)
    main(*sys.argv[1:])
