"""The split that trains on one dataset, and tests retrieval among the writers of another."""

import numpy as np

from writerid_bench.data.joined import JoinedDataset
from writerid_bench.errors import InputError
from writerid_bench.protocols.fold import Split
from writerid_bench.protocols.fold_assignment import (
    MIN_WRITERS,
    NO_MATCH,
    matchable_writers,
    retrieval_fold,
)
from writerid_bench.protocols.groups import by_writer, group, rows_of, shuffled
from writerid_bench.protocols.strangers import NOBODY, unknown_rows


def split_across(dataset: JoinedDataset, folds: int, seed: int) -> Split:
    """Train and validate on the training dataset, and deal the other's writers to the folds.

    The test parts are those that `split: writer` makes of the test dataset alone.
    """
    samples, first = dataset.samples, len(dataset.training.samples)
    unknown = unknown_rows(dataset.training.samples)
    unknown += [first + row for row in unknown_rows(dataset.test.samples)]
    left_out = dataset.also_tested | {samples[row].writer: NOBODY for row in unknown}
    usable = [row for row, sample in enumerate(samples) if sample.writer not in left_out]
    fitted, others = [row for row in usable if row < first], [row for row in usable if row >= first]

    tested = matchable_writers(samples, others)
    kept = sum(map(len, tested.values()))
    if len(tested) < MIN_WRITERS * folds or 2 * kept < len(others):
        raise InputError(
            f"protocol.test_dataset needs {MIN_WRITERS} writers with two pages for each fold, who "
            f"hold at least half its samples. There are {len(tested):,}, with {kept:,} of the "
            f"{len(others):,} samples. {'Lower protocol.folds, or add' if folds > 1 else 'Add'} "
            "writers or pages."
        )
    if 2 * len(fitted) < first and dataset.also_tested:
        writer, reason = next(iter(dataset.also_tested.items()))
        raise InputError(
            f"{len(dataset.also_tested):,} writers of the dataset, with over half its samples, are "
            f"in protocol.test_dataset too, such as {writer}: {reason}. Keep them apart with "
            "dataset.writers, or use `split: writer` on one dataset."
        )
    left_out |= {name: NO_MATCH for name in group(samples, by_writer, others) if name not in tested}
    order, rows = shuffled(tested, seed), np.array(fitted, np.int64)
    parts = [
        retrieval_fold(samples, rows, rows_of(order[fold::folds]), (seed, fold))
        for fold in range(folds)
    ]
    return Split("writer", parts, left_out, unknown=unknown)
