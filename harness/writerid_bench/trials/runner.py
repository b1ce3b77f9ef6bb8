"""One trial: fit, validate, refit if the method does, and rank the test samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from writerid_bench.arrays import Arrays, Indices, Matrix, checked_arrays, nested, prefixed
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import wording
from writerid_bench.methods.base import Fitting, Method
from writerid_bench.protocols.fold import Fold
from writerid_bench.trials.acceptance import acceptance_scores, writer_centres
from writerid_bench.trials.fit import OUTDATED, Fit, FitJournal, Notes, OnEpoch
from writerid_bench.trials.ranking import (
    Named,
    Ranking,
    Scored,
    rank_test,
    rank_validation,
    require_finite,
)
from writerid_bench.trials.trial_data import TrialData, fitted_rows, unlabelled_batch

SMALL_VALIDATION = 1000
"""A fit with up to this many validation samples always stores their scores or embeddings."""


@dataclass(frozen=True)
class TrialRunner:
    """Fits and scores one method on one fold, in whichever process holds its data."""

    method: Method
    parts: TrialData
    fold: Fold
    seed: int = 0
    shared: Sequence[Arrays] = ()
    """The fold stage's output for each fit, if the method has one."""
    files: Mapping[str, Path] = field(default_factory=dict)
    source: Arrays = field(default_factory=dict)
    checkpoints: Mapping[int, Arrays] = field(default_factory=dict)
    """The last checkpoint of the first fit (0) and the refit (1), if the trial was cut short."""
    on_epoch: OnEpoch = lambda epoch: None

    def fit(self) -> Fit:
        """Fit, validate and refit if the method does. Then score any validation strangers."""
        fit = self._validated_fit()
        if not (strangers := self.fold.strangers):
            return fit
        centres, rows = self._centres(fit.model), strangers.validation
        if strangers.borrowed:
            trial, model, notes = self._fit_without(rows)
            named = trial._named(model, trial._centres(model), rows)[1]
            fit.notes.seconds += notes.seconds
        elif len(rows):
            # No fit has seen these writers, so the thresholds can be those of the final model.
            named = self._named(fit.model, centres, rows)[1]
        else:
            named = Named(rows, np.empty(0))
        return replace(fit, open_set={"centres": centres, **prefixed(strangers=vars(named))})

    def _validated_fit(self) -> Fit:
        model, notes, pictures = self.fit_once(0)
        if not len(nothing := self.fold.validation):
            return Fit(model, Ranking(nothing, nothing), notes, pictures)
        outputs = self._outputs(model, self.fold.validation, NO_WARP)
        validation = rank_validation(outputs, self.parts.corpus, self.fold)
        # Outputs grow as samples times writers, so the first model is often far smaller.
        kept = prefixed(model=model) if self.method.refit else {}
        if len(outputs) <= SMALL_VALIDATION or outputs.nbytes < sum(
            a.nbytes for a in kept.values()
        ):
            kept = {"outputs": outputs}
        # Copies, since the method may hand out buffers that its refit writes to.
        first_fit = {name: array.copy() for name, array in kept.items()}
        if self.method.refit:
            model, more, pictures = self.fit_once(1)
            notes.seconds += more.seconds
        return Fit(model, validation, notes, pictures, first_fit)

    def load_fit(self, stored: Arrays) -> Fit:
        """Return a stored fit, with its validation part ranked by the current scoring code."""
        fit = Fit.from_arrays(stored)
        if OUTDATED not in stored or not len(self.fold.validation):
            return fit
        if (outputs := fit.first_fit.get("outputs")) is None:
            model = nested(fit.first_fit, "model") if self.method.refit else fit.model
            outputs = self._outputs(model, self.fold.validation, NO_WARP)
        return replace(fit, validation=rank_validation(outputs, self.parts.corpus, self.fold))

    def test(self, fit: Fit, warp: Warp) -> Scored:
        """Rank the test samples under a warp."""
        corpus, fold = self.parts.corpus, self.fold
        if not fold.strangers:
            outputs = self._outputs(fit.model, fold.test, warp)
            return rank_test(outputs, corpus, fold, fit.validation)
        rows = fold.with_strangers("test")
        scores, named = self._named(fit.model, fit.open_set["centres"], rows, warp)
        return replace(rank_test(scores[: len(fold.test)], corpus, fold), named=named)

    def fit_once(self, number: int) -> tuple[Arrays, Notes, Arrays]:
        """Make the first fit (0) or the refit (1), and return its model, notes and pictures."""
        parts, fold = self.parts, self.fold
        rows = fitted_rows(fold, refit=True)[number]
        columns = np.unique(parts.corpus.writers[rows])
        validated = len(fold.validation) and not (number or fold.retrieval)
        journal = FitJournal(number, self.checkpoints.get(number), self.on_epoch)
        fitting = Fitting(
            train=parts.labelled(rows, columns, self.method.training_warps()),
            validation=parts.labelled(fold.validation, columns) if validated else None,
            seed=self.seed,
            shared=self.shared[number] if self.shared else {},
            files=self.files,
            source=self.source,
            checkpoint=journal.checkpoint,
            journal=journal,
            unlabelled=unlabelled_batch(parts.corpus.images, fold),
        )
        return checked_arrays(self.method.fit(fitting), "fit"), journal.notes(), journal.pictures

    def scores(self, model: Arrays, rows: Indices, warp: Warp = NO_WARP) -> Matrix:
        """Return a model's scores for some rows, with a column for each training writer."""
        given = self.method.score(model, self.parts.batch(rows, [warp]))
        if not isinstance(given, np.ndarray):
            raise TypeError(f"score must give a NumPy array, not {type(given).__name__}")
        scores = _checked_matrix(given, "score")
        writers = len(np.unique(self.parts.corpus.writers[self.fold.train]))
        if scores.shape != (expected := (len(rows), writers)):
            raise ValueError(f"the method gave scores of shape {scores.shape}, not {expected}")
        return scores

    def _outputs(self, model: Arrays, rows: Indices, warp: Warp) -> Matrix:
        """Return embeddings in a retrieval fold, and scores in any other."""
        return (self._embeddings if self.fold.retrieval else self.scores)(model, rows, warp)

    def _embeddings(self, model: Arrays, rows: Indices, warp: Warp) -> Matrix:
        vectors = _checked_matrix(self.method.embed(model, self.parts.batch(rows, [warp])), "embed")
        if len(vectors) != len(rows):
            raise ValueError(f"embed gave the shape {vectors.shape} for {len(rows)} images")
        return vectors

    def _centres(self, model: Arrays) -> Matrix:
        """Return the writer centres of the samples that the final model was trained on."""
        rows = fitted_rows(self.fold, refit=self.method.refit)[-1]
        writers = np.unique(self.parts.corpus.writers[rows], return_inverse=True)[1]
        return writer_centres(require_finite(self._embeddings(model, rows, NO_WARP)), writers)

    def _named(
        self, model: Arrays, centres: Matrix, rows: Indices, warp: Warp = NO_WARP
    ) -> tuple[Matrix, Named]:
        """Return some rows' scores, and their best-scoring writers with the acceptance scores."""
        scores = require_finite(self.scores(model, rows, warp))
        embeddings = require_finite(self._embeddings(model, rows, warp))
        best = np.unique(self.parts.corpus.writers[self.fold.train])[scores.argmax(axis=1)]
        return scores, Named(best, acceptance_scores(scores, embeddings, centres))

    def _fit_without(self, rows: Indices) -> tuple["TrialRunner", Arrays, Notes]:
        """Repeat the final fit without some writers' rows. It reports no curves or checkpoints."""
        method, fold = self.method, self.fold
        final = fitted_rows(fold, refit=method.refit)[-1]
        train, validation = np.setdiff1d(final, rows), np.setdiff1d(fold.validation, rows)
        writers = self.parts.corpus.writers
        less = Fold(
            train,
            np.setdiff1d(validation, train),
            rows,
            unlabelled=fold.unlabelled[~np.isin(writers[fold.unlabelled], writers[rows])],
            unlabelled_images=fold.unlabelled_images,
        )
        labelled = self.parts.labelled(train, warps=method.training_warps())
        shared = (
            [stage.run(self.files, labelled, self.seed)] if (stage := method.fold_stage()) else []
        )
        trial = TrialRunner(method, self.parts, less, self.seed, shared, self.files, self.source)
        return trial, *trial.fit_once(0)[:2]


def _checked_matrix(given: object, origin: str) -> Matrix:
    (matrix,) = checked_arrays({wording("its result"): given}, origin).values()
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise ValueError(f"{origin} must give a row for each image, not the shape {matrix.shape}")
    return matrix
