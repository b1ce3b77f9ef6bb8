"""This package against scripts on the same libraries: races.py SWEEP [RACE...]

The sweep gives the data and the folds. Each race prints a row, and needs an idle machine.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.decomposition import LatentDirichletAllocation
from threadpoolctl import threadpool_limits

from benchmarks.speed.benchmark_data import BenchmarkData
from benchmarks.speed.by_hand import encoder as plain
from benchmarks.speed.by_hand.features import four_features
from benchmarks.speed.timing import timed
from writerid_bench.arrays import evenly_spaced_rows
from writerid_bench.features.histograms import FEATURES, count_features
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.base import Fitting
from writerid_bench.methods.diffusion_encoder.denoiser import standardised
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.methods.diffusion_encoder.training import EncoderTrainer
from writerid_bench.methods.style_svm.lda import DenseLda
from writerid_bench.methods.style_svm.variational import PRIOR
from writerid_bench.nn.winograd import WinogradConv2d
from writerid_bench.trials.stages import fetched_files
from writerid_bench.trials.trial_data import Corpus, TrialData

Row = tuple[float, float, str]
"""The script's seconds, ours, and what each achieved."""

ENCODER = {"backbone": plain.BACKBONE, "warp": {"alpha": plain.WARP[0], "sigma": plain.WARP[1]}}
CONVERGED = {"evaluate_every": 10, "perp_tol": 0.005, "max_iter": 1000}
"""scikit-learn stops when ten passes gain less than this perplexity, which is about 35."""
LDA_DOCUMENTS = 4000
SHORTEST_RUNS, SCRIPT_TRIALS, OUR_TRIALS = 20, 320, 3020


class NoRace(Exception):
    """Why no ratio would be fair."""


def sweep(data: BenchmarkData) -> Row:
    script = by_hand("sweep", data.table)
    grids = {"topics": {"grid": [5, 10, 20, 40]}, "C": {"grid": [1, 3, 10, 30]}}
    warps = [{"alpha": 0}, {"alpha": 30, "sigma": 5}, {"alpha": 36, "sigma": 7}]
    seconds, top1, _ = data.run(methods=[{"method": "style_svm"} | grids], test_warp=warps)
    theirs, ours = (", ".join(f"{x:.2%}" for x in each) for each in (script[1], top1))
    return script[0], seconds, f"top-1 under each warp {theirs} against {ours}"


def lda(data: BenchmarkData) -> Row:
    fold, images = data.benchmark.split.folds[0], data.benchmark.dataset.images
    rows = fold.fitted[evenly_spaced_rows(len(fold.fitted), LDA_DOCUMENTS)]
    train, test = (count_features(images.take(r), ["angles"])["angles"] for r in (rows, fold.test))
    train, test = train.astype(float), test.astype(float)
    shared = {"doc_topic_prior": PRIOR, "topic_word_prior": PRIOR, "random_state": 0}
    theirs = LatentDirichletAllocation(10, **CONVERGED, **shared)
    ours = DenseLda(10, **shared)
    with threadpool_limits(1):
        seconds = fastest(lambda: theirs.fit(train), 1), fastest(lambda: ours.fit(train))
    reached = ours.perplexity(test)
    # One judge for both, since scikit-learn cuts its own inference short.
    ours.components_ = theirs.components_
    outcome = f"held-out perplexity {(target := ours.perplexity(test)):.3f} against {reached:.3f}"
    if reached > target:
        raise NoRace(f"not reached: {outcome}")
    return *seconds, outcome


def features(data: BenchmarkData) -> Row:
    store = data.benchmark.dataset.images
    images = [image.copy() for image in store.take(evenly_spaced_rows(len(store), 500))]
    cv2.setNumThreads(1)
    theirs = fastest(lambda: list(map(four_features, images)))
    ours = fastest(lambda: count_features(images, list(FEATURES)))
    counts = np.hstack(list(count_features(images, list(FEATURES)).values()))
    same = np.array_equal(counts, list(map(four_features, images)))
    return theirs / len(images), ours / len(images), f"an image; equal counts: {same}"


def encoder(data: BenchmarkData) -> Row:
    """Ours trains for ever more epochs, each time from cold, until it validates as well."""
    if not data.benchmark.dataset.holds_words:
        raise NoRace("the script fits each image to one frame, which suits only words")
    theirs, (their_validation, target) = by_hand("encoder", data.table)
    for epochs in (1, 2, 3, 4, 6, 8, 12, 16, 24):
        entry = {"method": "diffusion_encoder", "epochs": epochs, "frozen": []} | ENCODER
        ours, (top1,), validation = data.run("--folds", "0", methods=[entry])
        if validation >= their_validation:
            break
    reached = f"top-1 {target:.2%} in {plain.EPOCHS} epochs against {top1:.2%} in {epochs}"
    if top1 < target:
        raise NoRace(f"not reached: {reached}, in {theirs:.0f} s and {ours:.0f} s")
    return theirs, ours, reached


def trials(data: BenchmarkData) -> Row:
    """What each further empty trial adds to the whole process."""
    method = f"{Path(__file__).with_name('empty.py')}:Empty"

    def ours(count: int) -> float:
        numbers = list(range(count // len(data.benchmark.split.folds)))
        entry = {"method": method, "number": {"grid": numbers}}
        return data.run(methods=[entry])[0]

    def theirs(count: int) -> float:
        (data.scratch / "mlflow.db").unlink(missing_ok=True)
        return by_hand("sweep", data.table, count)[0]

    def each(seconds: Callable[[int], float], count: int) -> float:
        return (seconds(count) - seconds(SHORTEST_RUNS)) / (count - SHORTEST_RUNS)

    return each(theirs, SCRIPT_TRIALS), each(ours, OUR_TRIALS), "an empty trial"


def throughput(data: BenchmarkData) -> Row:
    """One model in both loops, on a GPU if there is one."""
    theirs, ours = training_rates(data)
    return 1 / theirs, 1 / ours, f"{theirs:.0f} against {ours:.0f} images/s on {plain.DEVICE}"


def training_rates(data: BenchmarkData, **changes: object) -> tuple[float, float]:
    """The images a second of the plain loop and of our trainer, in the better of two epochs."""
    method = DiffusionEncoder(
        framing="box", width=plain.WIDTH, handcrafted=(), normalise=False, **ENCODER | changes
    )
    dataset, rows = data.benchmark.dataset, data.benchmark.split.folds[0].train
    corpus = Corpus.of(dataset.images, dataset.samples)
    train = TrialData(corpus, {NO_WARP: {}}).labelled(rows, np.unique(corpus.writers))
    trainer = EncoderTrainer(method, Fitting(train, files=fetched_files(method)))
    step = trainer.step_function()
    ours = len(rows) / fastest(lambda: trainer.train_epoch(0, step), 2)

    for layer in trainer.networks.modules():
        if isinstance(layer, WinogradConv2d):
            layer.__class__ = torch.nn.Conv2d
    model, decoder, noising = trainer.encoder, trainer.decoder, trainer.noising
    batches = plain.loader(plain.read_table(data.table), "train", method.batch_size)
    optimiser = torch.optim.AdamW(trainer.networks.parameters(), fused=True)

    def loss_of(ink: torch.Tensor, writers: torch.Tensor) -> torch.Tensor:
        levels, noise = noising.draw(method.denoiser_batch)
        maps = model.maps(noising.applied_to_first(ink, levels, noise) if decoder else ink)
        styles, few = model.embed(model.pool(maps), ink.new_zeros(len(ink), 0)), slice(len(levels))
        loss = torch.nn.functional.cross_entropy(model.classify(styles), writers)
        if decoder:
            predicted = decoder([each[few] for each in maps], levels, styles[few], method.size)
            loss = loss + torch.nn.functional.mse_loss(predicted, standardised(ink[few]))
        return loss

    def epoch() -> None:
        plain.train_epoch(batches, loss_of, optimiser)
        model.classify.weight.sum().item()  # waits for a GPU

    return len(batches) * method.batch_size / fastest(epoch, 2), ours


def by_hand(script: str, *arguments: object) -> tuple[float, object]:
    done = timed(sys.executable, "-m", f"benchmarks.speed.by_hand.{script}", *arguments)
    return done.seconds, json.loads(done.output.splitlines()[-1])


def fastest(work: Callable[[], object], times: int = 3) -> float:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


RACES = {race.__name__: race for race in (sweep, lda, features, encoder, trials, throughput)}


def main(name: str, *races: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data = BenchmarkData(name, Path(scratch))
        print(f"{data.benchmark.name}\n\n| race | script | ours | ratio | outcome |")
        print("| --- | ---: | ---: | ---: | --- |", flush=True)
        for race in races or RACES:
            try:
                theirs, ours, outcome = RACES[race](data)
            except NoRace as reason:
                print(f"| {race} | | | | {reason} |", flush=True)
                continue
            times = (f"{s:.1f} s" if s > 1 else f"{1000 * s:.3g} ms" for s in (theirs, ours))
            print(f"| {race} | {' | '.join(times)} | {theirs / ours:.1f} | {outcome} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or set(sys.argv[2:]) - RACES.keys():
        sys.exit(f"{__doc__}Races: {', '.join(RACES)}")
    main(*sys.argv[1:])
