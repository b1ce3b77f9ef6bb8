"""The sparse setting: few training samples per writer."""

from collections.abc import Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.protocols.groups import by_writer, group, repetitions
from writerid_bench.protocols.originals import originals_among


def limit_shots(samples: Sequence[Sample], rows: Indices, shots: int, seed: object) -> Indices:
    """A writer's words each get one sample before any gets a second. More shots only add rows.

    A near-copy is no further shot.
    """
    names = {each.name for each in originals_among([samples[row] for row in rows.tolist()])[0]}
    distinct = (row for row in rows.tolist() if samples[row].name in names)
    kept = []
    for writer, own in group(samples, by_writer, distinct).items():
        words = repetitions(samples, own, seed, writer, "shots")
        turns = [(turn, row) for word in words for turn, row in enumerate(word)]
        kept += [row for _, row in sorted(turns, key=lambda each: each[0])[:shots]]
    return np.sort(kept)
