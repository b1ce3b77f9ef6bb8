"""Assigning each sample, or each writer, to a cross-validation fold.

Each `assign_*` function returns, for every sample, the number of the fold that tests it, or else
`NEVER_TESTED` for one that is always trained on, or `LEFT_OUT` for one that is in no fold.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from writerid_bench.arrays import Indices, Mask
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.keys import seed_of
from writerid_bench.protocols.fold import Fold, Split
from writerid_bench.protocols.groups import (
    Grouping,
    Groups,
    by_page,
    by_text,
    by_unique_page,
    by_writer,
    group,
    originals_among,
    repetitions,
    rows_of,
    shuffled,
    shuffled_samples,
)
from writerid_bench.protocols.validation import VALIDATION_FRACTION, hold_out_validation

NEVER_TESTED = -1
LEFT_OUT = -2
DEFAULT_FOLDS = 5
MIN_WRITERS = 2
"""The fewest writers that a training part, or any part of a retrieval fold, may have."""
NO_MATCH = "lacks two pages (or, where pages are unknown, two samples) to match with each other"


def assign_pages(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """Assign each writer's pages to the folds in turn. A writer's only page is never tested."""
    assigned = np.full(len(samples), NEVER_TESTED)
    for writer, rows in group(samples, by_writer).items():
        pages = group(samples, by_page, rows)
        if len(pages) > 1:
            for turn, page in enumerate(pages.values(), start=seed_of(seed, writer)):
                assigned[page] = turn % folds
    return assigned


def assign_words(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """Assign each word to one fold for all writers, the commonest first, to the smallest fold."""
    assigned = np.empty(len(samples), np.int64)
    sizes = [0] * folds
    for word in sorted(shuffled(group(samples, by_text), seed), key=len, reverse=True):
        assigned[word] = fold = sizes.index(min(sizes))
        sizes[fold] += len(word)
    return assigned


def assign_repetitions(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """Assign each writer's repeated words to the folds in turn. Other words are never tested."""
    assigned = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        words = repetitions(samples, rows, seed, writer)
        if repeated := [row for word in words if len(word) > 1 for row in word]:
            assigned[rows] = NEVER_TESTED
            assigned[repeated] = _round_robin(len(repeated), folds, seed, writer)
    return assigned


def assign_samples(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """Assign each writer's samples to the folds in a seeded order. An only one is never tested."""
    assigned = np.full(len(samples), NEVER_TESTED)
    for writer, rows in group(samples, by_writer).items():
        if len(order := shuffled_samples(samples, rows, seed)) > 1:
            assigned[order] = _round_robin(len(order), folds, seed, writer)
    return assigned


def _round_robin(count: int, folds: int, seed: int, writer: str) -> Indices:
    return (np.arange(count) + seed_of(seed, writer)) % folds


def _counts(samples: Sequence[Sample], by: Grouping) -> list[int]:
    """Return how many pages, words or samples each writer has."""
    return [len(group(samples, by, rows)) for rows in group(samples, by_writer).values()]


def _usual_count(counts: Iterable[int]) -> int:
    """Return the median count of the writers who have enough to test, or else 2."""
    return median_low([count for count in counts if count > 1] or [2])


def _default_page_folds(samples: Sequence[Sample]) -> int:
    return min(DEFAULT_FOLDS, _usual_count(_counts(samples, by_page)))


def _default_random_folds(samples: Sequence[Sample]) -> int:
    return 2 if _usual_count(Counter(map(by_writer, samples)).values()) == 2 else DEFAULT_FOLDS


def _range_text(counts: Collection[int]) -> str:
    least, most = min(counts), max(counts)
    return f"these have {least}" + (f" to {most}" if most > least else "")


def _too_few_pages(samples: Sequence[Sample], folds: int | None) -> str:
    pages = _range_text(_counts(samples, by_page))
    return f"it needs {folds or 2} pages, one for each fold, from at least two writers; {pages}"


def _too_few_samples(samples: Sequence[Sample], folds: int | None) -> str:
    return "it needs 2 samples, to train on and to test, from at least two writers; these have 1"


def _too_few_words(samples: Sequence[Sample], folds: int | None) -> str:
    words = _counts(samples, by_text)
    return f"each writer needs a sample beside the words of any fold; {_range_text(words)} words"


def _too_few_repetitions(samples: Sequence[Sample], folds: int | None) -> str:
    return "each writer needs to have written a word twice, and these have not"


@dataclass(frozen=True)
class FoldAssigner:
    """One split's rule for assigning samples to folds, with its requirements and messages."""

    assign: Callable[[Sequence[Sample], int, int], Indices]
    label: str | None
    """The field of `Sample` that every sample must have, if any."""
    need: str
    """What a writer must have to take part, as a phrase for messages."""
    shortage: Callable[[Sequence[Sample], int | None], str]
    """Says what the writers of these untested samples lack, under the folds that were asked for."""
    default_folds: Callable[[Sequence[Sample]], int] = lambda samples: DEFAULT_FOLDS


FOLD_ASSIGNERS = {
    "page": FoldAssigner(assign_pages, "page", "a page", _too_few_pages, _default_page_folds),
    "open_vocabulary": FoldAssigner(
        assign_words, "text", "a sample of another word in every fold", _too_few_words
    ),
    "closed_vocabulary": FoldAssigner(
        assign_repetitions, "text", "a repeated word", _too_few_repetitions
    ),
    "random": FoldAssigner(
        assign_samples, None, "a sample", _too_few_samples, _default_random_folds
    ),
}


def split_known_writers(
    samples: Sequence[Sample], split: str, folds: int | None, seed: int
) -> Split:
    """Assign the samples to folds that test the same writers as they train on.

    `split` names one of `FOLD_ASSIGNERS`. Near-copies follow their originals. Writers who cannot be
    trained on in every fold are left out. `InputError` is raised if that loses over half the
    samples, or if too few writers can be tested.
    """
    assigner = FOLD_ASSIGNERS[split]
    if assigner.label and (lacking := [s for s in samples if getattr(s, assigner.label) is None]):
        raise InputError(
            f"The {split} split needs each sample's {assigner.label}, which this dataset does not "
            f"give for {lacking[0].name}. Add it to the manifest or to dataset.pattern."
        )
    originals, original_of = originals_among(samples)
    count = folds or assigner.default_folds(originals)
    assigned = assigner.assign(originals, count, seed)
    while not folds and count > 2 and _tested_folds(assigned) < count:
        assigned = assigner.assign(originals, count := count - 1, seed)

    writers = np.array([sample.writer for sample in originals])
    for fold in range(count):
        trained = writers[(assigned != fold) & (assigned != LEFT_OUT)]
        assigned[~np.isin(writers, trained)] = LEFT_OUT
    kept, tested = assigned != LEFT_OUT, np.isin(writers, writers[assigned >= 0])
    left_out, enrolled = (np.unique(writers[rows]).tolist() for rows in (~kept, kept & ~tested))
    served = tested & _in_every_fold(writers, assigned, count) if split == "page" else tested
    if kept.mean() < 0.5 or len(set(writers[served])) < MIN_WRITERS:
        cause = assigner.shortage(list(compress(originals, ~served)), folds)
        raise InputError(
            f"The {split} split does not suit {len(set(writers[~served])):,} of the "
            f"{len(set(writers)):,} writers, with {(~served).sum():,} of the {len(served):,} "
            f"samples: {cause}."
        )
    if (filled := _tested_folds(assigned)) < count:
        raise InputError(f"This dataset fills only {filled} of the {split} split's {count} folds.")

    assigned, kept, tested = assigned[original_of], kept[original_of], tested[original_of]
    result = []
    for fold in range(count):
        fitted = np.flatnonzero(kept & (assigned != fold))
        # Validation stands in for the test, so it takes nothing from those who are only enrolled.
        rows = fitted[tested[fitted]]
        held = rows[hold_out_validation([samples[n] for n in rows.tolist()], split, (seed, fold))]
        result.append(Fold(np.setdiff1d(fitted, held), held, np.flatnonzero(assigned == fold)))
    return Split(
        split, result, dict.fromkeys(left_out, f"lacks {assigner.need}"), enrolled=enrolled
    )


def _in_every_fold(writers: NDArray[np.str_], assigned: Indices, folds: int) -> Mask:
    """Return a mask of the samples whose writer is tested in every fold."""
    return np.asarray(np.all([np.isin(writers, writers[assigned == n]) for n in range(folds)], 0))


def _tested_folds(assigned: Indices) -> int:
    """Return how many folds have a sample to test."""
    return len(set(assigned.tolist()) - {LEFT_OUT, NEVER_TESTED})


def split_new_writers(samples: Sequence[Sample], folds: int | None, seed: int) -> Split:
    """Assign whole writers to folds, so that each fold tests writers it does not train on."""
    eligible = matchable_writers(samples, range(len(samples)))
    count = folds or max(2, min(DEFAULT_FOLDS, len(eligible) // MIN_WRITERS))
    kept = sum(map(len, eligible.values()))
    # Each fold needs writers to test, to train on and to validate on. Two folds test half.
    needed = MIN_WRITERS * (4 if folds == 2 else max(3, count))
    if len(eligible) < needed or 2 * kept < len(samples):
        raise InputError(
            f"The writer split needs {needed} writers with two pages each, who "
            f"hold at least half the samples. There are {len(eligible):,}, with {kept:,} of the "
            f"{len(samples):,} samples."
        )
    order, everyone = shuffled(eligible, seed), rows_of(eligible.values())
    tests = [rows_of(order[fold::count]) for fold in range(count)]
    result = [
        retrieval_fold(samples, np.setdiff1d(everyone, test), test, (seed, fold))
        for fold, test in enumerate(tests)
    ]
    left_out = {writer: NO_MATCH for writer in group(samples, by_writer) if writer not in eligible}
    return Split("writer", result, left_out)


def matchable_writers(samples: Sequence[Sample], rows: Iterable[int]) -> Groups:
    """Return the rows of each writer with two or more pages among `rows`, as retrieval needs."""
    writers = group(samples, by_writer, rows)
    return {
        name: own for name, own in writers.items() if len(group(samples, by_unique_page, own)) > 1
    }


def retrieval_fold(samples: Sequence[Sample], fitted: Indices, test: Indices, seed: object) -> Fold:
    """Return a retrieval fold that holds whole writers out of `fitted` for validation."""
    writers = len(group(samples, by_writer, fitted.tolist()))
    eligible = shuffled(matchable_writers(samples, fitted.tolist()), seed)
    if len(eligible) < MIN_WRITERS or writers < 2 * MIN_WRITERS:
        raise InputError(
            f"Testing on new writers needs {2 * MIN_WRITERS} others, {MIN_WRITERS} to train on and "
            f"{MIN_WRITERS} with two pages to validate on, and a fold has {writers}. Add writers."
        )
    validation = rows_of(eligible[: max(MIN_WRITERS, round(VALIDATION_FRACTION * writers))])
    return Fold(np.setdiff1d(fitted, validation), validation, test, retrieval=True)
