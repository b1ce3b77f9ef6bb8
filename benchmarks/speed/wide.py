"""Each method and each command, on data of several shapes: wide.py FOLDER SHAPE[:METHOD,...]...

The data is generated into FOLDER, and stays there for the next time. Each method runs one fold,
and networks one epoch. The other commands are timed on the workspace of `style_svm`.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.shapes import SHAPES, dataset_of
from benchmarks.speed.timing import PROGRAM, timed

ENTRIES = {
    **{name: {} for name in ("style_svm", "texture", "vlad", "probe", "fusion")},
    "diffusion_encoder": {"epochs": 1},
    **{name: {"epochs": 1, "channels": 8} for name in ("gr_rnn", "fragnet")},
}


def measure(shape: str, title: str, *words: object) -> None:
    done = timed(PROGRAM, *words, memory=True)
    memory = f"{done.gigabytes:.1f}" if done.gigabytes else ""
    print(f"| {shape} | {title} | {done.seconds:.1f} | {memory} |", flush=True)


def measure_method(shape: str, dataset: dict, method: str, scratch: Path) -> None:
    sweep, model, where = scratch / "sweep.yaml", scratch / "model", ("--workspace", scratch / "w")
    entry = {"method": method} | ENTRIES[method]
    sweep.write_text(json.dumps({"dataset": dataset, "methods": [entry]}))
    measure(shape, f"`run` {method}", "run", sweep, "--folds", 0, *where)
    commands = {
        "`run`, the other folds": ("run", sweep),
        "`run` again": ("run", sweep),
        "`results --samples`": ("results", "--samples", "--format", "csv"),
        "`leaderboard`": ("leaderboard",),
        "`compare`": ("compare", method, "pen_and_paper"),
        "`report`": ("report",),
        "`export`": ("export", method, "--out", model),
        "`identify`": ("identify", model, min(Path(dataset["path"], "0").iterdir())),
    }
    if method == "style_svm":
        for title, words in commands.items():
            measure(shape, title, *words, *where)
        measure(shape, "`data check`", "data", "check", sweep, "--workspace", scratch / "cold")


def main(folder: str, *wanted: str) -> None:
    print("| shape | command | seconds | GB |\n| --- | --- | ---: | ---: |")
    for shape, _, listed in (each.partition(":") for each in wanted):
        dataset = dataset_of(shape, Path(folder))
        for method in listed.split(",") if listed else ENTRIES:
            with tempfile.TemporaryDirectory() as scratch:
                measure_method(shape, dataset, method, Path(scratch))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(f"{__doc__}Shapes: {', '.join(SHAPES)}")
    main(*sys.argv[1:])
