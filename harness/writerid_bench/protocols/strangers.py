"""Choosing strangers: the writers whom an open-set fold scores without training on them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import UNKNOWN_WRITER, Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.fold import Fold, Split, Strangers
from writerid_bench.protocols.fold_assignment import MIN_WRITERS
from writerid_bench.protocols.groups import by_writer, group, rows_of, shuffled

BORROWED_FRACTION = 0.25
"""The share of the training writers who stand in for a given split's validation strangers."""
NOBODY = "stands for unknown writers, whom only a given split of known writers can test"


def unknown_rows(samples: Sequence[Sample]) -> list[int]:
    """Return the rows of the writer `unknown`, if the samples' own split never trains on them."""
    rows = [row for row, each in enumerate(samples) if each.writer.casefold() == UNKNOWN_WRITER]
    parts = {part for row in rows for part in samples[row].parts}
    return rows if "test" in parts and "train" not in parts else []


def choose_strangers(
    samples: Sequence[Sample], rows: Indices, wanted: float, seed: int
) -> list[list[int]]:
    """Return each stranger's rows. `wanted` is a share of the writers of `rows`, or a number."""
    writers = shuffled(group(samples, by_writer, rows.tolist()), seed, "strangers")
    count = round(wanted * len(writers) if wanted < 1 else wanted)
    if len(writers) - count < MIN_WRITERS:
        raise InputError(
            f"protocol.strangers holds out {count:,} of the {len(writers):,} writers, and "
            f"{MIN_WRITERS} must stay known. Lower it."
        )
    return writers[:count]


def with_strangers(split: Split, strangers: list[list[int]]) -> Split:
    """Let each fold test its own share of the strangers, and validate on all the others."""
    if len(strangers) < (count := len(split.folds)):
        raise InputError(
            f"protocol.strangers holds out {len(strangers)} of the writers, and each of the "
            f"{count} folds needs one to test. Raise it, or lower protocol.folds."
        )
    everyone, tests = rows_of(strangers), (rows_of(strangers[n::count]) for n in range(count))
    folds = [
        replace(fold, strangers=Strangers(np.setdiff1d(everyone, test), test))
        for fold, test in zip(split.folds, tests, strict=True)
    ]
    return replace(split, folds=folds)


def given_strangers(
    samples: Sequence[Sample], fold: Fold, validation: Indices, test: Indices, seed: object
) -> Strangers:
    """Return a given fold's strangers. If none is for validation, borrow some training writers."""
    if len(validation):
        return Strangers(validation, test)
    writers = shuffled(group(samples, by_writer, fold.fitted.tolist()), seed, "strangers")
    count = min(math.ceil(BORROWED_FRACTION * len(writers)), len(writers) - MIN_WRITERS)
    return Strangers(rows_of(writers[:count]), test, borrowed=count > 0)
