"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

PROGRAM = Path(sys.executable).with_name("writerid-bench")

# A benchmark's runs must not reach the user's shared MLflow.
os.environ.pop("MLFLOW_TRACKING_URI", None)


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float
    """The peak of all its processes, read once a second, with shared pages counted once."""
    output: str


def timed(*command: object, memory: bool = False) -> Timed:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        while memory and running_after(process, seconds=1):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
        failed, seconds = process.wait(), time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if failed:
            raise subprocess.SubprocessError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Timed(seconds, peak / 1e9, output.read())


def running_after(process: psutil.Process, seconds: float) -> bool:
    with suppress(psutil.TimeoutExpired):
        process.wait(seconds)
        return False
    return True
