"""An exported model's top-1 under other captures, with few training pages, on one fold.

    python -m benchmarks.captures SWEEP METHOD PAGES TESTED [CAPTURE...] [height=PIXELS]

METHOD is JSON, such as '{"method": "fusion"}'. It trains on each writer's first PAGES training
pages, and is tested on TESTED random test samples of each writer, as scanned and under each named
CAPTURE. A sweep's `test_conditions` does the same for whole folds. `height` first rescales every
image to that height. An image that `identify` refuses counts as wrong.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.strangers import answers_of, captured, scans_of, trained
from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.imaging.ink import scaled
from writerid_bench.methods.registry import METHODS
from writerid_bench.protocols.benchmark import load_benchmark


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
    names, writers = np.unique([sample.writer for sample in samples], return_inverse=True)
    train, test = chosen_rows(benchmark, writers, pages, tested)
    method = METHODS[parameters.pop("method")](**parameters)
    dataset = benchmark.dataset
    if height:
        images = [scaled(each, *[height / len(each)] * 2) for each in dataset.images]
        dataset = replace(dataset, images=ImagesInMemory.of(images))
    model = trained(method, dataset, np.isin(np.arange(len(samples)), train), show=False)
    scans = scans_of(dataset, np.isin(np.arange(len(samples)), test))
    print(f"{len(train)} training and {len(test)} test samples")
    for name in ("as scanned", *captures):
        shown = [captured(scan, name) for scan in scans] if name in captures else scans
        _, first, scores = answers_of(model, shown)
        wrong = first != names[writers[np.sort(test)]]
        print(
            f"{name}: {np.mean(~wrong):.1%}, with {wrong.sum()} wrong; {np.sum(first == '')} of "
            f"those were refused, and {np.sum(wrong & (scores > 0.9))} scored above 0.9",
            flush=True,
        )


def main(name, method, pages, tested, *options):
    heights = [int(each.removeprefix("height=")) for each in options if "=" in each]
    captures = [each for each in options if "=" not in each]
    sweep = load_sweep(find_sweep(name))
    with tempfile.TemporaryDirectory() as cache:
        benchmark = load_benchmark(sweep.dataset, sweep.protocol, Path(cache))
        measure(benchmark, json.loads(method), int(pages), int(tested), captures, sum(heights))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 4 else sys.exit(__doc__)
