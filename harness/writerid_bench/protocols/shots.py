"""The sparse setting: few training samples per writer."""

from collections.abc import Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.protocols.groups import by_writer, group, repetitions


def limit_shots(samples: Sequence[Sample], rows: Indices, shots: int, seed: object) -> Indices:
    """A writer's words each get one sample before any gets a second. More shots only add rows."""
    kept = []
    for writer, own in group(samples, by_writer, rows.tolist()).items():
        words = repetitions(samples, own, seed, writer, "shots")
        turns = [(turn, row) for word in words for turn, row in enumerate(word)]
        kept += [row for _, row in sorted(turns, key=lambda each: each[0])[:shots]]
    return np.sort(kept)
