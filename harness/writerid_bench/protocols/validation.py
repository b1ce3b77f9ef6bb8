"""Carving a validation part that differs from training as the test part does."""

from collections.abc import Sequence

import numpy as np

from writerid_bench.arrays import Mask
from writerid_bench.data.samples import Sample
from writerid_bench.protocols.groups import (
    Grouping,
    by_page,
    by_sample,
    by_text,
    by_writer,
    group,
    originals_among,
    repetitions,
    shuffled,
)

SHARE = 0.15

# A writer with a single group falls through to the next finer grouping.
GROUPINGS: dict[str, list[Grouping]] = {
    "page": [by_page, by_text, by_sample],
    "open_vocabulary": [by_text, by_sample],
    "closed_vocabulary": [by_sample],
    "random": [by_sample],
}


def carve_validation(samples: Sequence[Sample], split: str, seed: object) -> Mask:
    """Which samples to hold out. Every writer is trained on, and if possible validated on too."""
    samples, places = originals_among(samples)
    held = np.zeros(len(samples), bool)
    if split == "open_vocabulary":
        held[_whole_words(samples, seed)] = True
    for writer, rows in group(samples, by_writer).items():
        if split == "closed_vocabulary":
            held[_spare_repetitions(samples, rows, (seed, writer))] = True
        for grouping in GROUPINGS[split]:
            if held[rows].any() and not held[rows].all():
                break
            groups = shuffled(group(samples, grouping, rows), seed, writer)
            held[rows] = False
            held[np.concatenate(groups[: _share_of(len(groups))])] = True
        if held[rows].all():
            held[rows[0]] = False
    return held[places]


def _whole_words(samples: Sequence[Sample], seed: object) -> list[int]:
    """The same words for all writers, as in the test part."""
    words = shuffled(group(samples, by_text), seed)
    return [row for word in words[: _share_of(len(words))] for row in word]


def _spare_repetitions(samples: Sequence[Sample], rows: list[int], seed: object) -> list[int]:
    """Spare repetitions, spread over the writer's words. Each word keeps one for training."""
    spare = [
        (turn / len(word), row)
        for word in repetitions(samples, rows, seed)
        for turn, row in enumerate(word[1:])
    ]
    spare.sort(key=lambda each: each[0])
    return [row for _, row in spare[: _share_of(len(rows))]]


def _share_of(count: int) -> int:
    return max(1, round(SHARE * count))
