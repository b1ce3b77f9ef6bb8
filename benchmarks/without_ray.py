"""Sweeps' configurations on one machine that lacks Ray and MLflow, such as a borrowed GPU.

    python -m benchmarks.without_ray FOLDER PROCESSES SWEEP... [KEY=VALUE...]

It computes the same stages and trials as `run`, with the same code, and keeps them in FOLDER. Each
KEY=VALUE is as for `--set`. It prints each configuration's top-1 on validation and under every
test warp, and the paired difference from the sweep's first configuration, with its 95% interval.
"""

import sys
from functools import cache
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.evaluation.statistics import Tally, paired_difference
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.keys import key_of
from writerid_bench.methods.capture_blind import scaled_for
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.trials.stages import concatenated, describe, fetched_files, image_jobs, trial_on
from writerid_bench.trials.trial_data import Corpus, TrialData

CHUNK_PIXELS = 20_000_000


class Work:
    """One sweep's data and methods, which each process loads for itself."""

    def __init__(self, folder, name, overrides):
        self.folder, self.sweep = folder, load_sweep(find_sweep(name), overrides)
        self.benchmark = load_benchmark(self.sweep.dataset, self.sweep.protocol, folder / "images")
        self.dataset, self.folds = self.benchmark.dataset, self.benchmark.split.folds
        self.methods = {}
        for entry in self.sweep.methods:
            for number, method in enumerate(entry.configurations(self.sweep.search)):
                if self.benchmark.split.shots:
                    method = method.model_copy(update={"refit": False})
                method = scaled_for(method, self.dataset.images)
                sized = method.sized(*self.benchmark.largest_fit).for_machine()
                self.methods[entry.name + f" {number}" * bool(number)] = sized

    def jobs(self, name, warp):
        method = self.methods[name]
        return image_jobs(method, fetched_files(method), self.dataset.images_key, warp)

    def warps(self, name):
        return dict.fromkeys(
            [NO_WARP, *self.methods[name].training_warps(), *self.sweep.test_warps]
        )

    def stored(self, key):
        return {file.stem: np.load(file, "r") for file in (self.folder / key).iterdir()}

    def chunk(self, name, warp, key, rows):
        job = self.jobs(name, warp)[key]
        return describe([job.stage], self.dataset.images.take(rows), job.files, warp)

    def trial(self, name, number, seed):
        method, fold = self.methods[name], self.folds[number]
        described = {
            warp: {n: a for key in self.jobs(name, warp) for n, a in self.stored(key).items()}
            for warp in self.warps(name)
        }
        parts = TrialData(Corpus.of(self.dataset.images, self.dataset.samples), described)
        trial = trial_on(method, parts, fold, seed, fetched_files(method))
        fit = trial.fit()
        tests = {str(warp): trial.test(fit, warp).ranking.ranks for warp in self.sweep.test_warps}
        return {"validation": fit.validation.ranks, **tests}


work_of = cache(Work)


def call(source, action, *arguments):
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        return getattr(work_of(*source), action)(*arguments)


def compute_stages(pool, source):
    work, pending = work_of(*source), {}
    count = -(-sum(image.size for image in work.dataset.images) // CHUNK_PIXELS)
    chunks = np.array_split(np.arange(len(work.dataset.samples)), count)
    for name in work.methods:
        for warp in work.warps(name):
            for key in work.jobs(name, warp).keys() - pending.keys():
                if not (work.folder / key).exists():
                    calls = [(source, "chunk", name, warp, key, rows) for rows in chunks]
                    pending[key] = pool.starmap_async(call, calls, 1)
    for key, outputs in pending.items():
        arrays = concatenated(key, outputs.get())
        (work.folder / key).mkdir()
        for name, array in arrays.items():
            np.save(work.folder / key / f"{name}.npy", array)


def start_trials(pool, source):
    work = work_of(*source)
    each = list(product(work.sweep.seeds, range(len(work.folds))))
    calls = {name: [(source, "trial", name, f, seed) for seed, f in each] for name in work.methods}
    return {name: pool.starmap_async(call, own, 1) for name, own in calls.items()}


def tally_of(writers, hits):
    """`hits` is (seeds, samples)."""
    by_writer = np.bincount(writers, hits.sum(axis=0)).astype(int)
    return Tally(by_writer, np.bincount(writers), len(hits), tuple(hits.mean(axis=1).tolist()))


def report(source, started):
    work, first = work_of(*source), {}
    tested = np.concatenate([fold.test for fold in work.folds])
    writers = np.unique([work.dataset.samples[r].writer for r in tested], return_inverse=True)[1]
    for name, pending in started.items():
        trials = pending.get()
        ranks = {part: np.concatenate([each[part] for each in trials]) for part in trials[0]}
        np.savez_compressed(work.folder / f"ranks-{key_of(source[1:], name)}.npz", **ranks)
        print(f"{work.sweep.name}/{name}: validation {np.mean(ranks.pop('validation') == 1):.2%}")
        for warp, found in ranks.items():
            tally = tally_of(writers, found.reshape(-1, len(tested)) == 1)
            gain = paired_difference(tally, first.setdefault(warp, tally))
            interval = f"{100 * gain.mean:+.2f} ({100 * gain.low:+.2f} to {100 * gain.high:+.2f})"
            print(f"  {warp}: {tally.accuracy:.2%}, {interval}", flush=True)


def main(folder, processes, *words):
    overrides = tuple(word for word in words if "=" in word)
    sources = [(Path(folder), word, overrides) for word in words if "=" not in word]
    with get_context("spawn").Pool(int(processes)) as pool:
        started = []
        for source in sources:
            compute_stages(pool, source)
            started.append(start_trials(pool, source))
        for source, trials in zip(sources, started, strict=True):
            report(source, trials)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
