"""Training an entry's recommended configuration on all its data, to export it as a model."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from writerid_bench import __version__
from writerid_bench.arrays import Arrays, Image, Indices, evenly_spaced_rows
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.samples import Sample
from writerid_bench.data.synthetic import write_word
from writerid_bench.evaluation.selection import SweepEntry
from writerid_bench.imaging.captures import random_capture
from writerid_bench.imaging.ink import binarised
from writerid_bench.imaging.warp import Warp
from writerid_bench.inference.calibration import Calibration
from writerid_bench.inference.identify import Model
from writerid_bench.inference.known_samples import KnownSamples, spread_by_writer
from writerid_bench.inference.model_card import (
    MODEL_FORMAT,
    ModelCard,
    TrainingSummary,
    ValidationSummary,
    own_code_of,
)
from writerid_bench.inference.reloading import reload_benchmark, reload_method
from writerid_bench.methods.base import Batch, Method
from writerid_bench.methods.capture_blind import normalises
from writerid_bench.planning.init_from import find_source
from writerid_bench.progress import Progress
from writerid_bench.protocols.benchmark import Benchmark
from writerid_bench.protocols.fold import Fold
from writerid_bench.protocols.validation import GROUPINGS, hold_out_validation
from writerid_bench.trials.fit import Epoch
from writerid_bench.trials.provenance import library_versions
from writerid_bench.trials.ranking import rank, require_finite
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.stages import describe, local_trial
from writerid_bench.workspace.writer import stored_fit

MAX_CALIBRATION_SAMPLES = 5_000
MAX_CAPTURED_SAMPLES = 1_000
MAX_EMBEDDING_VALUES = 50_000_000
"""The most embedding values that a model keeps of its known samples, which is 100 MB."""
REFERENCE_IMAGES = 3


def train_model(found: SweepEntry, progress: Progress, own_method: str | None = None) -> Model:
    """Train an entry's recommended configuration on all its data, and return the model.

    A first fit holds out a validation part to calibrate the scores, and a second uses every sample.
    The benchmark's own fits cannot replace the first, since they may have seen only a few samples
    of each writer, or none of some writers.
    """
    configuration, recorded = found.recommended(), found.record.benchmark
    method = reload_method(found, configuration, own_method)
    progress.say(f"Training {found.name} {configuration.label}".rstrip())
    if (done := len(found.board.winners(found.entry))) < recorded.folds:
        progress.say(f"It is incomplete: that choice rests on {done} of {recorded.folds} folds.")
    reader, benchmark = reload_benchmark(found, same_folds=False)

    def show(epoch: Epoch) -> None:
        progress.detail("training", f"epoch {epoch.number} of {epoch.epochs}")

    trial = replace(_trial_on_all_data(found, method, benchmark), on_epoch=show)
    fold, corpus = trial.fold, trial.parts.corpus
    progress.begin("fits", 2)
    first = trial.fit_once(0)[0]
    calibration, validation = _calibrate(trial, first)
    progress.advance(f"calibrated on {validation.samples:,} samples that the fit did not see")
    fitted = trial.fit_once(1)[0]
    known, rows = _known_samples(trial, fitted, fold.fitted)
    progress.advance(f"fitted on all {len(fold.fitted):,} samples")

    needed = {n: f for stage in method.image_stages() for n, f in stage.among(trial.files).items()}
    card = ModelCard(
        model_format=MODEL_FORMAT,
        version=__version__,
        method=method.name,
        params=method.model_dump(mode="json"),
        binarise=reader.binarise,
        outlines=getattr(reader, "outlines", True),
        pretrained={n: f"pretrained-{i}{f.suffix}" for i, (n, f) in enumerate(needed.items())},
        calibration=calibration,
        validation=validation,
        training=TrainingSummary(
            entry=found.name,
            benchmark=recorded.name,
            fingerprint=recorded.fingerprint,
            samples=len(fold.fitted),
            seed=trial.seed,
            libraries=library_versions(),
        ),
        writers=corpus.writer_names.tolist(),
        own_code=own_code_of(method),
    )
    names = [benchmark.dataset.samples[row].name for row in rows.tolist()]
    model = Model(card, method, fitted, trial.files, known, names)
    return replace(model, reference_outputs=_reference_outputs(model))


def _trial_on_all_data(found: SweepEntry, method: Method, benchmark: Benchmark) -> TrialRunner:
    dataset, workspace = benchmark.dataset, found.workspace
    source = method.source()
    start = find_source(source, method, benchmark, workspace) if source else None
    fold = _fold_of_all_samples(dataset.samples, benchmark.split.name)
    with_refit = method.model_copy(update={"refit": True})
    trial = local_trial(with_refit, dataset, fold, found.record.seeds[0], workspace.stages.get)
    return replace(trial, source=stored_fit(workspace, start).model if start else {})


def _fold_of_all_samples(samples: Sequence[Sample], split: str) -> Fold:
    """Return a fold without a test part. It holds out pages if the split has no grouping."""
    held = hold_out_validation(samples, split if split in GROUPINGS else "page", "export")
    return Fold(np.flatnonzero(~held), np.flatnonzero(held), np.empty(0, np.int64))


def _calibrate(trial: TrialRunner, model: Arrays) -> tuple[Calibration, ValidationSummary]:
    """Calibrate on the validation part, under other captures if the method claims to take them."""
    method, corpus, held = trial.method, trial.parts.corpus, trial.fold.validation
    rows = held[evenly_spaced_rows(len(held), MAX_CALIBRATION_SAMPLES)]
    scores, batch = trial.scores(model, rows), trial.parts.batch(rows)
    ranks = rank(scores, corpus.writers[rows], np.arange(scores.shape[1])).ranks
    validation = ValidationSummary(samples=len(rows), top1=float(np.mean(ranks == 1)))
    if normalises(method):
        rows = rows[evenly_spaced_rows(len(rows), MAX_CAPTURED_SAMPLES)]
        store, capture = corpus.images.take(rows), _RandomCapture()
        stages = [stage for stage in method.image_stages() if not stage.copies]
        batch = Batch(store, describe(stages, store, trial.files, capture), [capture])
        scores = require_finite(method.score(model, batch))
    known, _ = _known_samples(trial, model, trial.fold.train)
    similarity = known.compare(method.embed(model, batch))[0]
    return Calibration.fit(scores, similarity, corpus.writers[rows]), validation


class _RandomCapture(Warp):
    """Captures each image in its own random way, which its pixels seed."""

    def apply(self, image: Image) -> Image:
        return random_capture(np.random.default_rng(zlib.crc32(image.data))).apply(image)


def _known_samples(
    trial: TrialRunner, model: Arrays, rows: Indices
) -> tuple[KnownSamples, Indices]:
    """Embed the rows, or an even subsample if they are too many. Also return the rows kept."""
    method, parts, corpus = trial.method, trial.parts, trial.parts.corpus
    capacity = MAX_EMBEDDING_VALUES // method.embed(model, parts.batch(rows[:1])).shape[1]
    each = capacity if len(rows) <= capacity else max(1, capacity // len(corpus.writer_names))
    kept = spread_by_writer(rows, corpus.writers, each)
    return KnownSamples.of(method.embed(model, parts.batch(kept)), corpus.writers[kept]), kept


def _reference_outputs(model: Model) -> Arrays:
    """Return a few images with the model's outputs for them, which loading checks again.

    The images are generated, so that the model holds no one's handwriting.
    """
    words = [
        write_word("witness", seed=0, writer=n, page=0, sample=0) for n in range(REFERENCE_IMAGES)
    ]
    height, width = np.min([word.shape for word in words], axis=0)
    images = [(binarised(word) if model.card.binarise else word)[:height, :width] for word in words]
    scores, embeddings = model.score_and_embed(list(map(Scan, images)))
    return {"images": np.stack(images), "scores": scores, "embeddings": embeddings}
