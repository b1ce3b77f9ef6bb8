"""Times `leaderboard` on 10,000 made-up results: python -m benchmarks.speed.leaderboard FOLDER

The workspaces take a few minutes to make, and stay in FOLDER for the next time. From
then on there is a history to compare with, as on any night but the first.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.speed.timing import PROGRAM
from tests.reports.made_up import STRONG, WEAK, MadeUp
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.workspace.workspace import Workspace

WARPS = (NO_WARP, WEAK, Warp(alpha=90, sigma=5), STRONG)
SHAPES = {
    # Entries, their configurations, folds and test warps.
    "mixed": (25, 20, 5, 4),
    "many-configurations": (2, 1000, 5, 1),
    "many-entries": (2000, 1, 5, 1),
    "an-entry-a-result": (10_000, 1, 1, 1),
}


def make(root: Path, entries: int, configurations: int, folds: int, warps: int) -> None:
    spaces = {
        f"entry {entry}": [
            {"test": 0.6 + 0.3 * entry / entries, "topics": 2 + each % 20, "C": each}
            for each in range(configurations)
        ]
        for entry in range(entries)
    }
    MadeUp(Workspace(root), writers=100, rows=2000, folds=folds).sweep("big", spaces, WARPS[:warps])


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(folder: str) -> None:
    for name, shape in SHAPES.items():
        root = Path(folder) / name
        if not (root / "sweeps").exists():
            make(root, *shape)
        cpu, wall = cpu_seconds(), time.perf_counter()
        command = [PROGRAM, "leaderboard", "--workspace", root]
        subprocess.run(command, check=True, capture_output=True)
        print(f"{name}: {cpu_seconds() - cpu:.1f} s of CPU, {time.perf_counter() - wall:.1f} s")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
