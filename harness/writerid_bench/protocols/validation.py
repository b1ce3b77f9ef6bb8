"""Holding out a validation part that differs from the training part as the test part does."""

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

VALIDATION_FRACTION = 0.15

# A writer with a single group falls through to the next finer grouping.
GROUPINGS: dict[str, list[Grouping]] = {
    "page": [by_page, by_text, by_sample],
    "open_vocabulary": [by_text, by_sample],
    "closed_vocabulary": [by_sample],
    "random": [by_sample],
}


def hold_out_validation(samples: Sequence[Sample], split: str, seed: object) -> Mask:
    """Return a mask of the training samples to hold out for validation, grouped as `split` does.

    Every writer keeps a sample to train on, and if possible gets one to validate on.
    """
    samples, original_of = originals_among(samples)
    held = np.zeros(len(samples), bool)
    if split == "open_vocabulary":
        held[_whole_words(samples, seed)] = True
    for writer, rows in group(samples, by_writer).items():
        if split == "closed_vocabulary":
            held[_extra_repetitions(samples, rows, (seed, writer))] = True
        for grouping in GROUPINGS[split]:
            if held[rows].any() and not held[rows].all():
                break
            groups = shuffled(group(samples, grouping, rows), seed, writer)
            held[rows] = False
            held[np.concatenate(groups[: _validation_count(len(groups))])] = True
        if held[rows].all():
            held[rows[0]] = False
    return held[original_of]


def _whole_words(samples: Sequence[Sample], seed: object) -> list[int]:
    """Return the rows of some words, which are held out for all writers as test words are."""
    words = shuffled(group(samples, by_text), seed)
    return [row for word in words[: _validation_count(len(words))] for row in word]


def _extra_repetitions(samples: Sequence[Sample], rows: list[int], seed: object) -> list[int]:
    """Return repetitions spread over a writer's words, leaving each word one to train on."""
    extra = [
        (turn / len(word), row)
        for word in repetitions(samples, rows, seed)
        for turn, row in enumerate(word[1:])
    ]
    extra.sort(key=lambda each: each[0])
    return [row for _, row in extra[: _validation_count(len(rows))]]


def _validation_count(count: int) -> int:
    return max(1, round(VALIDATION_FRACTION * count))
