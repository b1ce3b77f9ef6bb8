"""The networks on one GPU, without Ray or MLflow: gpu.py SWEEP [training] [fusion] [ENTRY...]

The sweep gives the data and the folds. `training` races the encoder's loop against a plain one.
`fusion` compares its features' speed and answers with the CPU's. Each ENTRY is JSON, such as
'{"method": "fragnet"}', and is trained and tested in every fold.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.speed.benchmark_data import BenchmarkData
from benchmarks.speed.races import training_rates
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.base import Method
from writerid_bench.methods.fusion import Fusion
from writerid_bench.methods.registry import METHODS
from writerid_bench.nn.device import use_gpu
from writerid_bench.trials.stages import describe, fetched_files, trial_on
from writerid_bench.trials.trial_data import Corpus, TrialData

RACED = [{}, {"diffusion_weight": 0}, {"backbone": "mobilenetv2_100"}, {"batch_size": 128}]
TIMED_ON_CPU = 200


def training(data: BenchmarkData) -> None:
    for changes in RACED:
        theirs, ours = training_rates(data, **changes)
        print(f"{changes}: {theirs:.0f} against {ours:.0f} images/s, {ours / theirs:.1f}x")


def fusion(data: BenchmarkData) -> None:
    """Each device gets one CPU thread, as a stage's task does."""
    images, folds = data.benchmark.dataset.images, data.benchmark.split.folds
    few = np.random.default_rng(0).permutation(folds[0].test)[:TIMED_ON_CPU]
    for precision in ("float32", "bfloat16"):
        method = Fusion(precision=precision, copies=0)
        stages, files = method.image_stages(), fetched_files(method)
        cv2.setNumThreads(1)
        with threadpool_limits(1):
            start = time.perf_counter()
            on_gpu = describe(stages, images, files)
            gpu_rate, start = len(images) / (time.perf_counter() - start), time.perf_counter()
            with use_gpu(False):
                on_cpu = describe(stages, images.take(few), files)
            cpu_rate = len(few) / (time.perf_counter() - start)
        trial = trial_on(method, parts_of(data, on_gpu), folds[0], 0, files)
        fit = trial.fit()
        top1 = np.mean(trial.test(fit, NO_WARP).ranking.ranks == 1)
        scores = trial.scores(fit.model, few)
        for name, rows in on_cpu.items():
            on_gpu[name][few] = rows
        reference = trial.scores(fit.model, few)
        difference = np.linalg.norm(scores - reference) / np.linalg.norm(
            reference - reference.mean()
        )
        print(
            f"fusion in {precision}: {cpu_rate:.0f} against {gpu_rate:.0f} images/s; scores differ "
            f"by {difference:.3%}; {np.sum(scores.argmax(1) == reference.argmax(1))} of {len(few)} "
            f"answers agree; top-1 {top1:.2%} in fold 0"
        )


def train(data: BenchmarkData, method: Method) -> str:
    files, images = fetched_files(method), data.benchmark.dataset.images
    parts = parts_of(data, describe(method.image_stages(), images, files))
    ranks, start = [], time.perf_counter()
    torch.cuda.reset_peak_memory_stats()
    for fold in data.benchmark.split.folds:
        trial = trial_on(method, parts, fold, 0, files)
        ranks.append(trial.test(trial.fit(), NO_WARP).ranking.ranks)
    seconds, pooled = (time.perf_counter() - start) / len(ranks), np.concatenate(ranks)
    return (
        f"top-1 {np.mean(pooled == 1):.2%}, top-5 {np.mean(pooled <= 5):.2%}, {seconds:.1f} s a "
        f"fold, {torch.cuda.max_memory_reserved() / 2**30:.1f} GB"
    )


def parts_of(data: BenchmarkData, described: dict[str, np.ndarray]) -> TrialData:
    dataset = data.benchmark.dataset
    return TrialData(Corpus.of(dataset.images, dataset.samples), {NO_WARP: described})


def main(sweep: str, *jobs: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data = BenchmarkData(sweep, Path(scratch))
        print(f"{data.benchmark.name}, {torch.cuda.get_device_name()}, torch {torch.__version__}")
        for job in jobs or ("training", "fusion"):
            if job.startswith("{"):
                parameters = json.loads(job)
                method = METHODS[parameters.pop("method")](**parameters)
                method = method.sized(*data.benchmark.largest_fit).for_machine()
                print(f"{job}: {train(data, method)}")
            else:
                {"training": training, "fusion": fusion}[job](data)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
