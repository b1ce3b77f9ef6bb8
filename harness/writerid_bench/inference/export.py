"""Training an entry's recommended configuration on all its data, to export it as a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from writerid_bench import __version__
from writerid_bench.arrays import Arrays, Indices, Matrix
from writerid_bench.data.dataset import Dataset
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.synthetic import write_word
from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import SweepEntry
from writerid_bench.imaging.ink import binarised
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.inference.calibration import Calibration
from writerid_bench.inference.cross_validation import CrossValidation, Outcomes
from writerid_bench.inference.error_rates import ErrorRates
from writerid_bench.inference.identify import Model
from writerid_bench.inference.known_samples import known_samples_of
from writerid_bench.inference.model_card import (
    MODEL_FORMAT,
    ModelCard,
    TrainingSummary,
    ValidationSummary,
    own_code_of,
)
from writerid_bench.inference.rejection import Choice, Rejection
from writerid_bench.inference.reloading import reload_benchmark, reload_method
from writerid_bench.inference.telling_parts import best_choice, choices_of
from writerid_bench.inference.verification import Pairs
from writerid_bench.methods.base import Method
from writerid_bench.planning.init_from import find_source
from writerid_bench.progress import Progress
from writerid_bench.protocols.fold import Fold
from writerid_bench.trials.fit import Epoch
from writerid_bench.trials.provenance import library_versions
from writerid_bench.trials.ranking import rank
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.stages import StageCache, describe_dataset, fetched_files, trial_on
from writerid_bench.trials.trial_data import Corpus, TrialData
from writerid_bench.workspace.writer import stored_fit

REFERENCE_IMAGES = 3


def train_model(found: SweepEntry, progress: Progress, own_method: str | None = None) -> Model:
    """Train an entry's recommended configuration on all its data, and return the model.

    The benchmark's own fits cannot calibrate it, since they may have seen only a few samples of
    each writer, none of some writers, or the very pages that they were tested on.
    """
    configuration, recorded = found.recommended(), found.record.benchmark
    method = reload_method(found, configuration, own_method)
    progress.say(f"Training {found.name} {configuration.label}".rstrip())
    if (done := len(found.board.winners(found.entry))) < recorded.folds:
        progress.say(f"It is incomplete: that choice rests on {done} of {recorded.folds} folds.")
    reader, benchmark = reload_benchmark(found, same_folds=False)
    workspace, source = found.workspace, method.source()
    start = find_source(source, method, benchmark, workspace) if source else None
    dataset, rows = benchmark.training_data()
    model = train_on(
        method,
        dataset,
        rows,
        progress,
        seed=found.record.seeds[0],
        binarise=reader.binarise,
        cache=workspace.stages.get,
        source=stored_fit(workspace, start).model if start else None,
    )
    origin = {"entry": found.name, "benchmark": recorded.name}
    fields = {
        "outlines": getattr(reader, "outlines", True),
        "training": model.card.training.model_copy(update=origin),
    }
    model = replace(model, card=model.card.model_copy(update=fields))
    return replace(model, reference_outputs=_reference_outputs(model))


def train_on(
    method: Method,
    dataset: Dataset,
    rows: Indices,
    progress: Progress,
    *,
    seed: int = 0,
    binarise: bool = False,
    cache: StageCache = lambda key: None,
    source: Arrays | None = None,
) -> Model:
    """Calibrate a method by cross-validation on some rows of a dataset, and then fit it to all."""

    def show(epoch: Epoch) -> None:
        progress.detail("training", f"epoch {epoch.number} of {epoch.epochs}")

    samples = [dataset.samples[row] for row in rows.tolist()]
    corpus = Corpus.of(dataset.images.take(rows), samples)
    plan = replace(CrossValidation.of(samples, method), binarise=binarise)
    progress.begin("fits", len(plan.folds) + 1)
    warps = dict.fromkeys([NO_WARP, *method.training_warps()])
    parts = TrialData(corpus, {w: describe_dataset(method, dataset, rows, cache, w) for w in warps})
    fold = Fold(np.arange(len(rows)), rows[:0], rows[:0])
    once = method.model_copy(update={"refit": False})
    trial = trial_on(once, parts, fold, seed, fetched_files(method))
    trial = replace(trial, source=source or {}, on_epoch=show)

    calibrated, pairs = _calibrate(trial, plan, progress)
    fitted = trial.fit_once(0)[0]
    known, kept = known_samples_of(trial, fitted, fold.train)
    progress.advance(f"fitted on all {len(rows):,} samples")
    choices = choices_of(method.embedding_parts(fitted), known.embeddings.shape[1])
    if (rejection := calibrated["rejection"]) and rejection.parts not in [(), *choices]:
        raise InputError(
            f"The `embedding_parts` of {method.name} have other widths in the final fit than in "
            "calibration. Return none if their widths depend on the training data."
        )

    needed = {n: f for stage in method.image_stages() for n, f in stage.among(trial.files).items()}
    card = ModelCard(
        model_format=MODEL_FORMAT,
        version=__version__,
        method=method.name,
        params=_shareable_params(method),
        binarise=binarise,
        pretrained={n: f"pretrained-{i}{f.suffix}" for i, (n, f) in enumerate(needed.items())},
        training=TrainingSummary(
            entry=method.name,
            benchmark=dataset.title,
            fingerprint=dataset.fingerprint,
            samples=len(rows),
            seed=seed,
            libraries=library_versions(),
        ),
        writers=corpus.writer_names.tolist(),
        own_code=own_code_of(method),
        **calibrated,
    )
    names = [samples[row].name for row in kept.tolist()]
    return Model(card, method, fitted, trial.files, known, names, pairs)


def _calibrate(
    trial: TrialRunner, plan: CrossValidation, progress: Progress
) -> tuple[dict[str, Any], Pairs | None]:
    """Make the calibration fits, and return the card's fields and the pairs that they give."""
    of_fits, pairs_of_fits = [], []
    by_parts: dict[Choice, Matrix] = {}
    for fold, asked in zip(plan.folds, plan.ask(trial), strict=True):
        of_fits.append(asked.outcomes)
        pairs_of_fits.append(Pairs.of(asked.outcomes, asked.embeddings))
        by_parts = {c: np.append(by_parts.get(c, []), new) for c, new in asked.by_parts.items()}
        progress.advance(
            f"calibrated without {len(fold.validation):,} samples by known writers and "
            f"{len(fold.test):,} by strangers"
        )
    outcomes, pairs = Outcomes.joined(of_fits), Pairs.joined(pairs_of_fits)
    usable = pairs if pairs.same.any() and not pairs.same.all() else None

    writers, rejection = trial.parts.corpus.writers, None
    if outcomes.strangers.any():
        galleries = [len(np.unique(writers[fold.train])) for fold in plan.folds]
        gallery = float(np.mean(galleries)) / (int(writers.max()) + 1)
        of_all_fits = {c: each for c, each in by_parts.items() if len(each) == len(outcomes.rows)}
        parts = best_choice(outcomes, of_all_fits)
        outcomes = replace(outcomes, acceptance=by_parts.get(parts, outcomes.acceptance))
        rejection = Rejection.fit(outcomes, gallery, plan.other_pages, parts)
    known = outcomes.take(~outcomes.strangers & outcomes.covered)
    scanned = known.take(known.kinds == "as scanned")
    ranks = rank(scanned.scores, scanned.writers, np.unique(writers)).ranks
    return {
        "calibration": Calibration.fit(known.scores, known.similarity, known.writers),
        "rejection": rejection,
        "validation": ValidationSummary(samples=len(ranks), top1=float(np.mean(ranks == 1))),
        "error_rates": ErrorRates.of(
            outcomes, rejection, usable, len(plan.folds), plan.other_pages
        ),
    }, usable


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


def _shareable_params(method: Method) -> dict[str, Any]:
    """Return the parameters without the folder of any local weights, which the model carries."""
    params, weights = method.model_dump(mode="json"), getattr(method, "weights", None)
    carried = isinstance(weights, Path) and weights in method.pretrained_files().values()
    return params | {"weights": weights.name} if weights and carried else params
