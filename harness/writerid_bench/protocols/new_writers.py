"""Folds that test writers whom they do not train on."""

from collections.abc import Iterable, Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.fold import Cut, Fold
from writerid_bench.protocols.fold_assignment import DEFAULT_FOLDS
from writerid_bench.protocols.groups import Groups, by_sheet, by_writer, group, shuffled
from writerid_bench.protocols.validation import SHARE

FEWEST = 2
"""Writers in any part."""
NO_MATCH = "lacks two pages (or, where pages are unknown, two samples) to match with each other"


def split_new_writers(samples: Sequence[Sample], folds: int | None, seed: int) -> Cut:
    able = matchable(samples, range(len(samples)))
    count = folds or max(2, min(DEFAULT_FOLDS, len(able) // FEWEST))
    kept = sum(map(len, able.values()))
    # Each fold needs writers to test, to train on and to validate on. Two folds test half.
    needed = FEWEST * (4 if folds == 2 else max(3, count))
    if len(able) < needed or 2 * kept < len(samples):
        raise InputError(
            f"The writer split needs {needed} writers with two pages each, who "
            f"hold at least half the samples. There are {len(able):,}, with {kept:,} of the "
            f"{len(samples):,} samples."
        )
    order, everyone = shuffled(able, seed), _rows(able.values())
    tests = [_rows(order[fold::count]) for fold in range(count)]
    return Cut(
        [
            retrieval_fold(samples, np.setdiff1d(everyone, test), test, (seed, fold))
            for fold, test in enumerate(tests)
        ],
        {writer: NO_MATCH for writer in group(samples, by_writer) if writer not in able},
    )


def matchable(samples: Sequence[Sample], rows: Iterable[int]) -> Groups:
    """The writers among the rows whose every sample has a match on another page."""
    writers = group(samples, by_writer, rows)
    return {name: own for name, own in writers.items() if len(group(samples, by_sheet, own)) > 1}


def retrieval_fold(samples: Sequence[Sample], fitted: Indices, test: Indices, seed: object) -> Fold:
    """Validation takes whole writers too."""
    writers = len(group(samples, by_writer, fitted.tolist()))
    able = shuffled(matchable(samples, fitted.tolist()), seed)
    if len(able) < FEWEST or writers < 2 * FEWEST:
        raise InputError(
            f"Testing on new writers needs {2 * FEWEST} others, {FEWEST} to train on and {FEWEST} "
            f"with two pages to validate on, and a fold has {writers}. Add writers."
        )
    validation = _rows(able[: max(FEWEST, round(SHARE * writers))])
    return Fold(np.setdiff1d(fitted, validation), validation, test, retrieval=True)


def _rows(writers: Iterable[list[int]]) -> Indices:
    return np.array(sorted(row for own in writers for row in own), np.int64)
