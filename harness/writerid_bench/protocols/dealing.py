"""The fold in which each split tests each sample."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.keys import seed_of
from writerid_bench.protocols.groups import (
    Grouping,
    by_page,
    by_text,
    by_writer,
    group,
    repetitions,
    shuffled,
    shuffled_samples,
)

NEVER_TESTED = -1
LEFT_OUT = -2
DEFAULT_FOLDS = 5


def deal_pages(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    dealt = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        pages = group(samples, by_page, rows)
        if len(pages) >= folds:
            for turn, page in enumerate(pages.values(), start=seed_of(seed, writer)):
                dealt[page] = turn % folds
    return dealt


def deal_words(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """A word is in one fold for all writers. The commonest go first, to the emptiest fold."""
    dealt = np.empty(len(samples), np.int64)
    sizes = [0] * folds
    for word in sorted(shuffled(group(samples, by_text), seed), key=len, reverse=True):
        dealt[word] = fold = sizes.index(min(sizes))
        sizes[fold] += len(word)
    return dealt


def deal_repetitions(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """A word that its writer wrote only once is always trained on."""
    dealt = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        words = repetitions(samples, rows, seed, writer)
        if repeated := [row for word in words if len(word) > 1 for row in word]:
            dealt[rows] = NEVER_TESTED
            dealt[repeated] = _in_turn(len(repeated), folds, seed, writer)
    return dealt


def deal_samples(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    dealt = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        order = shuffled_samples(samples, rows, seed)
        dealt[order] = _in_turn(len(order), folds, seed, writer)
    return dealt


def _in_turn(count: int, folds: int, seed: int, writer: str) -> Indices:
    return (np.arange(count) + seed_of(seed, writer)) % folds


def _counts(samples: Sequence[Sample], by: Grouping) -> list[int]:
    """How many pages, words or samples each writer has."""
    return [len(group(samples, by, rows)) for rows in group(samples, by_writer).values()]


def _folds_by_page(samples: Sequence[Sample]) -> int:
    return max(2, min(DEFAULT_FOLDS, median_low(_counts(samples, by_page))))


def _have(counts: Sequence[int]) -> str:
    least, most = min(counts), max(counts)
    return f"these have {least}" + (f" to {most}" if most > least else "")


def _least_samples(folds: int) -> int:
    """The fewest that leave one to train on and one to validate on, whichever fold is tested."""
    return 4 if folds == 2 else 3


def _too_few_pages(samples: Sequence[Sample], folds: int | None) -> str:
    pages = _counts(samples, by_page)
    if sum(pages) < len(samples):
        return (
            f"each writer needs {folds or _folds_by_page(samples)} pages, one for each fold, and "
            f"two samples beside those of any fold; {_have(pages)}"
        )
    needed = max(folds, _least_samples(folds)) if folds else 3
    return (
        f"each writer needs {needed} pages; {_have(pages)}. Every fold tests on some, and needs "
        "one more to train on and one to validate on"
    )


def _too_few_samples(samples: Sequence[Sample], folds: int | None) -> str:
    counts = Counter(map(by_writer, samples)).values()
    return (
        f"each writer needs {_least_samples(folds or DEFAULT_FOLDS)} samples; {_have([*counts])}. "
        "Every fold tests on some, and needs one more to train on and one to validate on"
    )


def _too_few_words(samples: Sequence[Sample], folds: int | None) -> str:
    words = _counts(samples, by_text)
    return f"each writer needs two samples beside the words of any fold; {_have(words)} words"


def _too_few_repetitions(samples: Sequence[Sample], folds: int | None) -> str:
    if sum(_counts(samples, by_text)) == len(samples):
        return "each writer needs to have written a word twice, and these have not"
    return _too_few_samples(samples, folds)


@dataclass(frozen=True)
class Dealer:
    deal: Callable[[Sequence[Sample], int, int], Indices]
    label: str | None
    """The field that every sample must have."""
    need: str
    """What a writer must have to take part."""
    shortage: Callable[[Sequence[Sample], int | None], str]
    """Says what the writers of these left-out samples lack, under the folds that were asked for."""
    default_folds: Callable[[Sequence[Sample]], int] = lambda samples: DEFAULT_FOLDS


DEALERS = {
    "page": Dealer(
        deal_pages,
        "page",
        "{folds} pages, or two samples to fit in every fold",
        _too_few_pages,
        _folds_by_page,
    ),
    "open_vocabulary": Dealer(
        deal_words, "text", "two samples of other words in every fold", _too_few_words
    ),
    "closed_vocabulary": Dealer(
        deal_repetitions,
        "text",
        "a repeated word, or two samples to fit in every fold",
        _too_few_repetitions,
    ),
    "random": Dealer(deal_samples, None, "two samples to fit in every fold", _too_few_samples),
}
