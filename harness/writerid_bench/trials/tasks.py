"""What a worker does for one stage or trial, and what it returns.

This code is in the keys. `execution/` only carries its arguments and results, unchanged.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from writerid_bench.arrays import Arrays, Indices
from writerid_bench.imaging.warp import Warp
from writerid_bench.methods.base import Batch, Labelled, Stage
from writerid_bench.nn.parameters import trained_precisions
from writerid_bench.trials.fit import Fit
from writerid_bench.trials.ranking import Scored
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.trials.stages import concatenated, merged
from writerid_bench.trials.trial_data import Corpus, TrialData

Described = Mapping[Warp, Sequence[tuple[str, Arrays]]]
"""The title and output of each of a method's image stages, under each warp."""


@dataclass(frozen=True)
class StageOutput:
    """The arrays that a stage, or one chunk of an image stage, has computed."""

    arrays: Arrays
    seconds: float


# Tune formats each report several times, for log lines that it then drops.
@dataclass(frozen=True, repr=False)
class TrialOutput:
    """A finished trial's fit, and its scores under each of the test warps that were pending."""

    fit: Fit
    newly_fitted: bool
    tests: list[Scored]
    hardware: str


def run_image_stage(
    stage: Stage, files: Mapping[str, Path], corpus: Corpus, rows: Indices, warp: Warp
) -> StageOutput:
    """Run an image stage on some rows of a corpus, under a warp."""
    return _timed(stage, files, Batch(corpus.images.take(rows), warps=[warp]))


def run_fold_stage(
    stage: Stage,
    files: Mapping[str, Path],
    corpus: Corpus,
    described: Described,
    rows: Indices,
    seed: int,
) -> StageOutput:
    """Run a fold stage on the training rows of one fit."""
    train = _trial_data(corpus, described).labelled(rows, warps=list(described))
    return _timed(stage, files, train, seed)


def run_trial(
    corpus: Corpus,
    described: Described,
    warps: Sequence[Warp],
    stored_fit: Arrays | None,
    hardware: Callable[[], str],
    **fields: Any,
) -> TrialOutput:
    """Fit a `TrialRunner` with these fields, unless its fit is stored, and test it on each warp."""
    trial = TrialRunner(parts=_trial_data(corpus, described), **fields)
    fit = trial.load_fit(stored_fit) if stored_fit else trial.fit()
    tests = [trial.test(fit, warp) for warp in warps]
    ran_on = ", ".join([hardware(), *trained_precisions(fit.model)])
    return TrialOutput(fit, not stored_fit, tests, ran_on)


def _trial_data(corpus: Corpus, described: Described) -> TrialData:
    return TrialData(corpus, {warp: merged(outputs) for warp, outputs in described.items()})


def _timed(
    stage: Stage, files: Mapping[str, Path], batch: Batch | Labelled, *seed: int
) -> StageOutput:
    start = time.perf_counter()
    return StageOutput(stage.run(files, batch, *seed), time.perf_counter() - start)


STAGE_CODE = (run_image_stage, run_fold_stage, concatenated)
"""The harness's part in computing a stage. All that these reach is in every stage's key."""
FIT_CODE = (*STAGE_CODE, run_trial)
"""The harness's part in fitting. All that these reach, but for ranking, is in every trial's key."""
