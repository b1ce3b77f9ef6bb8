"""A method's top-1 under other captures, with few training pages, on the first fold of a sweep.

    python -m benchmarks.captures SWEEP METHOD PAGES TESTED [CAPTURE...] [height=PIXELS]

METHOD is JSON, such as '{"method": "fusion"}'. It trains on each writer's first PAGES training
pages, and is tested on TESTED random test samples of each writer, as scanned and under each named
CAPTURE. A sweep's `test_conditions` does the same for whole folds. `height` first rescales every
image to that height.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.imaging.captures import NAMED_CAPTURES
from writerid_bench.imaging.conditions import Condition
from writerid_bench.imaging.ink import scaled
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.base import Batch, Fitting, Labelled
from writerid_bench.methods.registry import METHODS
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.trials.stages import describe, fetched_files


def chosen_rows(benchmark, writers, pages, tested):
    fold, rng, train, test = benchmark.split.folds[0], np.random.default_rng(0), [], []
    page_of = np.array([sample.page for sample in benchmark.dataset.samples])
    for writer in np.unique(writers):
        own = fold.fitted[writers[fold.fitted] == writer]
        train += list(own[np.isin(page_of[own], np.unique(page_of[own])[:pages])])
        test += list(rng.permutation(fold.test[writers[fold.test] == writer])[:tested])
    return np.array(train), np.array(test)


def measure(benchmark, parameters, pages, tested, captures, height):
    samples = benchmark.dataset.samples
    writers = np.unique([sample.writer for sample in samples], return_inverse=True)[1]
    train, test = chosen_rows(benchmark, writers, pages, tested)
    method = METHODS[parameters.pop("method")](**parameters)
    method = method.sized(len(train), writers.max() + 1).for_machine()
    files = fetched_files(method)

    def batch(rows, warp, *, training):
        store = benchmark.dataset.images.take(rows)
        if height:
            store = ImagesInMemory.of([scaled(each, *[height / len(each)] * 2) for each in store])
        stages = [stage for stage in method.image_stages() if training or not stage.copies]
        return Batch(store, describe(stages, store, files, warp), [warp])

    texts = [samples[row].text or "" for row in train]
    labelled = Labelled(batch(train, NO_WARP, training=True), writers[train], texts)
    model = method.fit(Fitting(labelled, files=files))
    print(f"{len(train)} training and {len(test)} test samples")
    for name in ("as scanned", *captures):
        warp = Condition(capture=NAMED_CAPTURES[name]) if name in captures else NO_WARP
        named = method.score(model, batch(test, warp, training=False)).argmax(axis=1)
        print(f"{name}: {np.mean(named == writers[test]):.1%}", flush=True)


def main(name, method, pages, tested, *options):
    heights = [int(each.removeprefix("height=")) for each in options if "=" in each]
    captures = [each for each in options if "=" not in each]
    sweep = load_sweep(find_sweep(name))
    with tempfile.TemporaryDirectory() as cache:
        benchmark = load_benchmark(sweep.dataset, sweep.protocol, Path(cache))
        measure(benchmark, json.loads(method), int(pages), int(tested), captures, sum(heights))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 4 else sys.exit(__doc__)
