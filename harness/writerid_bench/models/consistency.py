"""Cross-checks for a model from version 0.1.0, whose files have no checksums.

They cannot tell apart two exports with the same parameters and as many samples of each writer.
"""

from itertools import pairwise

import numpy as np

from writerid_bench.arrays import Arrays
from writerid_bench.models.card import Card
from writerid_bench.models.known import KnownSamples

MOST_VALUES = 50_000_000
"""Version 0.1.0 kept every sample's embedding, up to this many values in all."""
MOST_RELABELLED = 0.1
"""The share of samples that a manifest may credit to another writer than their folder's."""


def contradiction(card: Card, names: list[str], known: KnownSamples, witness: Arrays) -> str | None:
    """Says in what the card, the sample names and the arrays disagree, if they do."""
    samples, dimensions = known.embeddings.shape
    trained = card.training.samples
    if known.writers[-1] + 1 != len(card.writers):
        return "they hold different numbers of writers"
    thinned = samples < trained and trained * dimensions > MOST_VALUES
    if len(names) != samples or not (samples == trained or thinned):
        return "they hold different numbers of samples"
    if card.binarise != (len(np.unique(witness["images"])) <= 2):
        return "only one of them binarises its images"
    if _misplaced(card.writers, names, known) > MOST_RELABELLED:
        return "they give the samples to different writers"
    return None


def _misplaced(writers: list[str], names: list[str], known: KnownSamples) -> float:
    """The share of samples whose writer is not their folder's, if the folders are the writers."""
    numbers = {writer: number for number, writer in enumerate(writers)}
    folders = [numbers.get(str(name).partition("/")[0], -1) for name in names]
    if set(folders) != set(numbers.values()) or any(a > b for a, b in pairwise(folders)):
        return 0
    return float(np.mean(folders != known.writers))
