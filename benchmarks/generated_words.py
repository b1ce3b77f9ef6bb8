"""Whether generated words can be read, and show their writer.

    python -m benchmarks.generated_words SWEEP STEPS [PICTURE]

The generator trains for STEPS steps on the first fold's training part, and then writes random
words in random hands from pure noise. Two probes that are trained on real words judge them: one
names the word, and one the writer. They also judge real test words, resized as the generator's are.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from writerid_bench.arrays import evenly_spaced_rows
from writerid_bench.classifiers.templates import word_ids
from writerid_bench.config.loading import find_sweep, load_sweep
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.methods.base import Batch, Fitting, Labelled
from writerid_bench.methods.diffusion_encoder.codes import Words
from writerid_bench.methods.diffusion_encoder.generator import Scribe
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.diffusion_encoder.sheets import sheet_of
from writerid_bench.methods.probe.method import Probe
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.trials.stages import describe, fetched_files
from writerid_bench.trials.trial_data import Corpus

JUDGED, JUDGES_SAMPLES = 400, 2000
JUDGE = Probe(copies=1)


def described(store, stages):
    return Batch(store, describe(stages, store, fetched_files(JUDGE)))


def measure(benchmark, steps, picture):
    fold, dataset = benchmark.split.folds[0], benchmark.dataset
    corpus, rng = Corpus.of(dataset.images, dataset.samples), np.random.default_rng(0)
    writers, texts = corpus.writers, corpus.vocabulary[corpus.texts]
    words = word_ids(texts) - 1
    train = Labelled(Batch(corpus.images.take(fold.train)), writers[fold.train], texts[fold.train])
    stage = DiffusionEncoder(generated=1, generator_steps=steps).fold_stage()
    start = time.perf_counter()
    scribe = Scribe(stage.run({}, train, 0), {}, 0)
    print(f"{steps} steps took {time.perf_counter() - start:.0f} s", flush=True)

    rows = fold.train[evenly_spaced_rows(len(fold.train), JUDGES_SAMPLES)]
    real = described(corpus.images.take(rows), JUDGE.image_stages())
    judges = [
        JUDGE.fit(Fitting(Labelled(real, each[rows], [""] * len(rows))))
        for each in (words, writers)
    ]

    def judge(title, images, *truths):
        batch = described(ImagesInMemory.of(images), JUDGE.image_stages()[:1])
        named = (JUDGE.score(model, batch).argmax(axis=1) for model in judges)
        word, writer = (np.mean(each == truth) for each, truth in zip(named, truths, strict=True))
        print(f"{title}: the word is named for {word:.1%}, and the writer for {writer:.1%}")

    hands, chosen = rng.choice(train.writers, JUDGED), rng.integers(len(fold.train), size=JUDGED)
    judge("generated", written := scribe.write(hands, chosen), words[fold.train][chosen], hands)
    rows = rng.permutation(fold.test)[:JUDGED]
    framed = Words.of(Batch(corpus.images.take(rows), normalised=True))
    judge("real", Words.images(framed.ink, framed.scale), words[rows], writers[rows])
    if picture:
        cv2.imwrite(picture, sheet_of([each] for each in written[:24]))


def main(name, steps, picture=None):
    sweep = load_sweep(find_sweep(name))
    with tempfile.TemporaryDirectory() as cache:
        measure(load_benchmark(sweep.dataset, sweep.protocol, Path(cache)), int(steps), picture)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
