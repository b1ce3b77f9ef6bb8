"""Times the commands as a user calls them: commands.py SWEEP... [-- RUN_OPTION...]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("writerid-bench")


def seconds(*words: str) -> float:
    start = time.perf_counter()
    finished = subprocess.run([PROGRAM, *words], capture_output=True, text=True)
    if finished.returncode:
        sys.exit(finished.stderr)
    return time.perf_counter() - start


def main(arguments: list[str]) -> None:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    sweeps, options = arguments[:split], arguments[split + 1 :]
    print(f"--help: {seconds('--help'):.2f} s")
    for sweep in sweeps:
        commands = {
            "run --dry-run, cold": ["run", sweep, *options, "--dry-run"],
            "run, cold": ["run", sweep, *options],
            "run, again": ["run", sweep, *options],
            "results": ["results", "--format", "json"],
            "results --samples": ["results", "--samples", "--format", "csv"],
        }
        print(sweep)
        with tempfile.TemporaryDirectory() as workspace:
            for title, words in commands.items():
                print(f"  {title}: {seconds(*words, '--workspace', workspace):.1f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
