"""One trial: fit, validate, refit if the method does, and rank the test samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.evaluation.fit import Fit, FitJournal, Notes, OnEpoch
from writerid_bench.evaluation.parts import Parts, fitted_rows
from writerid_bench.evaluation.ranking import Ranking, rank
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.base import Fitting, Method
from writerid_bench.protocols.fold import Fold


class Checkpoints:
    """The latest checkpoint of a trial's first fit (0) and of its refit (1). This keeps none."""

    def get(self, fit: int) -> Arrays | None:
        return None

    def put(self, fit: int, arrays: Arrays) -> None:
        pass


@dataclass(frozen=True)
class TrialRun:
    method: Method
    parts: Parts
    fold: Fold
    seed: int = 0
    shared: Sequence[Arrays] = ()
    """The fold stage's output for each fit, if the method has one."""
    files: Mapping[str, Path] = field(default_factory=dict)
    source: Arrays = field(default_factory=dict)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    on_epoch: OnEpoch = lambda epoch, values: None

    def fit(self) -> Fit:
        first, *again = fitted_rows(self.fold, refit=self.method.refit)
        model, notes, pictures = self._fit(0, first)
        validation = self._rank(model, self.fold.validation, NO_WARP)
        for rows in again:
            model, more, pictures = self._fit(1, rows)
            notes.seconds += more.seconds
        return Fit(model, validation, notes, pictures)

    def test(self, fit: Fit, warp: Warp) -> Ranking:
        return self._rank(fit.model, self.fold.test, warp)

    @cached_property
    def _writers(self) -> NDArray[np.str_]:
        return np.unique(self.parts.corpus.writers[self.fold.train])

    def _fit(self, number: int, rows: Indices) -> tuple[Arrays, Notes, Arrays]:
        save = partial(self.checkpoints.put, number)
        journal = FitJournal(self.checkpoints.get(number), save, self.on_epoch)
        fitting = Fitting(
            train=self.parts.labelled(rows, self._writers, self.method.training_warps()),
            validation=None if number else self.parts.labelled(self.fold.validation, self._writers),
            seed=self.seed,
            shared=self.shared[number] if self.shared else {},
            files=self.files,
            source=self.source,
            checkpoint=journal.checkpoint,
            journal=journal,
        )
        return self.method.fit(fitting), journal.notes(), journal.pictures

    def _rank(self, model: Arrays, rows: Indices, warp: Warp) -> Ranking:
        scores = self.method.score(model, self.parts.batch(rows, [warp]))
        if scores.shape != (expected := (len(rows), len(self._writers))):
            raise ValueError(f"the method gave scores of shape {scores.shape}, not {expected}")
        return rank(scores, self.parts.writer_numbers(rows, self._writers))
