"""What both sides of a race run on: a sweep's data and folds."""

import json
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.speed.timing import PROGRAM, timed
from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.protocols.benchmark import Benchmark, load_benchmark


@dataclass(frozen=True)
class BenchmarkData:
    sweep: str
    scratch: Path

    @cached_property
    def benchmark(self) -> Benchmark:
        sweep = load_sweep(find_sweep(self.sweep))
        benchmark = load_benchmark(sweep.dataset, sweep.protocol, self.scratch / "cache")
        if benchmark.split.retrieval or benchmark.split.shots:
            sys.exit("The scripts take neither new writers nor shots. Give another protocol.")
        return benchmark

    @cached_property
    def table(self) -> Path:
        """For the scripts, which have no readers: the images as PNG files, with their folds."""
        dataset = self.benchmark.dataset
        table = pd.DataFrame({"writer": s.writer, "text": s.text} for s in dataset.samples)
        table["path"] = [str(self.scratch / f"{row}.png") for row in range(len(table))]
        for file, image in zip(table["path"], dataset.images, strict=True):
            cv2.imwrite(file, image)
        for number, fold in enumerate(self.benchmark.split.folds):
            for part in ("train", "validation", "test"):
                table.loc[getattr(fold, part), f"fold_{number}"] = part
        table.to_csv(file := self.scratch / "table.csv", index=False)
        return file

    def run(self, *options: str, **keys: object) -> tuple[float, list[float], float]:
        """The seconds of a cold `run`, the nested top-1 under each test warp, and validation."""
        keys = {"seeds": [0], "search": {}, "resources": {}, "test_warp": {"alpha": 0}} | keys
        changes = (f"--set={key}={json.dumps(value)}" for key, value in keys.items())
        with tempfile.TemporaryDirectory() as workspace:
            where = ("--workspace", workspace)
            seconds = timed(PROGRAM, "run", self.sweep, *changes, *options, *where).seconds
            rows = json.loads(timed(PROGRAM, "results", "--format", "json", *where).output)
        winners = pd.json_normalize([row for row in rows if row["selected"]])
        by_warp = winners.groupby("test_warp.alpha")
        top1 = [np.average(each["top1"], weights=each["n_test"]) for _, each in by_warp]
        return seconds, top1, winners["val_top1"].mean()
