"""An epoch's batches, made of pairs of different words by one writer."""

import numpy as np

from writerid_bench.arrays import Indices


def paired_batches(
    writers: Indices, words: Indices, batch_size: int, rng: np.random.Generator
) -> list[Indices]:
    """Every row at least once. Items 2i and 2i + 1 of a batch are a pair."""
    shuffled_words = rng.permutation(words.max() + 1)[words]
    order = np.lexsort((rng.random(len(words)), shuffled_words, writers))
    pairs = []
    for rows in np.split(order, np.flatnonzero(np.diff(writers[order])) + 1):
        # In order of word, rows half a list apart differ unless one word is most of the list.
        half = (len(rows) + 1) // 2
        pairs.append(np.column_stack([rows[:half], rows[-half:]]))
    shuffled = rng.permuted(rng.permutation(np.concatenate(pairs)), axis=1)
    batches = np.array_split(shuffled, max(1, round(2 * len(shuffled) / batch_size)))
    return [batch.ravel() for batch in batches]
