"""Splitting a dataset as if it had no near-copies, which then go wherever their originals do."""

from collections.abc import Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample


def originals_among(samples: Sequence[Sample]) -> tuple[list[Sample], Indices]:
    """The samples without their near-copies, and each sample's place among those.

    If an original is not among the samples, its first near-copy stands for it.
    """
    leaders = {sample.name: sample for sample in samples if not sample.original}
    for sample in samples:
        leaders.setdefault(sample.original or sample.name, sample)
    places = {name: place for place, name in enumerate(leaders)}
    rows = [places[sample.original or sample.name] for sample in samples]
    return list(leaders.values()), np.array(rows, np.int64)
