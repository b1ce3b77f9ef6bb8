"""The fold in which each split tests each sample."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.keys import seed_of
from writerid_bench.protocols.fold import Cut, Fold
from writerid_bench.protocols.groups import (
    Grouping,
    by_page,
    by_text,
    by_writer,
    group,
    originals_among,
    repetitions,
    shuffled,
    shuffled_samples,
)
from writerid_bench.protocols.validation import carve_validation

NEVER_TESTED = -1
LEFT_OUT = -2
DEFAULT_FOLDS = 5


def assign_pages(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    assigned = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        pages = group(samples, by_page, rows)
        if len(pages) >= folds:
            for turn, page in enumerate(pages.values(), start=seed_of(seed, writer)):
                assigned[page] = turn % folds
    return assigned


def assign_words(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """A word is in one fold for all writers. The commonest go first, to the emptiest fold."""
    assigned = np.empty(len(samples), np.int64)
    sizes = [0] * folds
    for word in sorted(shuffled(group(samples, by_text), seed), key=len, reverse=True):
        assigned[word] = fold = sizes.index(min(sizes))
        sizes[fold] += len(word)
    return assigned


def assign_repetitions(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    """A word that its writer wrote only once is always trained on."""
    assigned = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        words = repetitions(samples, rows, seed, writer)
        if repeated := [row for word in words if len(word) > 1 for row in word]:
            assigned[rows] = NEVER_TESTED
            assigned[repeated] = _in_turn(len(repeated), folds, seed, writer)
    return assigned


def assign_samples(samples: Sequence[Sample], folds: int, seed: int) -> Indices:
    assigned = np.full(len(samples), LEFT_OUT)
    for writer, rows in group(samples, by_writer).items():
        order = shuffled_samples(samples, rows, seed)
        assigned[order] = _in_turn(len(order), folds, seed, writer)
    return assigned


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
class FoldAssigner:
    deal: Callable[[Sequence[Sample], int, int], Indices]
    label: str | None
    """The field that every sample must have."""
    need: str
    """What a writer must have to take part."""
    shortage: Callable[[Sequence[Sample], int | None], str]
    """Says what the writers of these left-out samples lack, under the folds that were asked for."""
    default_folds: Callable[[Sequence[Sample]], int] = lambda samples: DEFAULT_FOLDS


FOLD_ASSIGNERS = {
    "page": FoldAssigner(
        assign_pages,
        "page",
        "{folds} pages, or two samples to fit in every fold",
        _too_few_pages,
        _folds_by_page,
    ),
    "open_vocabulary": FoldAssigner(
        assign_words, "text", "two samples of other words in every fold", _too_few_words
    ),
    "closed_vocabulary": FoldAssigner(
        assign_repetitions,
        "text",
        "a repeated word, or two samples to fit in every fold",
        _too_few_repetitions,
    ),
    "random": FoldAssigner(
        assign_samples, None, "two samples to fit in every fold", _too_few_samples
    ),
}


def split_known_writers(samples: Sequence[Sample], split: str, folds: int | None, seed: int) -> Cut:
    assigner = FOLD_ASSIGNERS[split]
    if assigner.label and (lacking := [s for s in samples if getattr(s, assigner.label) is None]):
        raise InputError(
            f"The {split} split needs each sample's {assigner.label}, which this dataset does not "
            f"give for {lacking[0].name}. Add it to the manifest or to dataset.pattern."
        )
    originals, places = originals_among(samples)
    count = folds or assigner.default_folds(originals)
    assigned = assigner.deal(originals, count, seed)
    while not folds and count > 2 and _filled(assigned) < count:
        assigned = assigner.deal(originals, count := count - 1, seed)

    writers = np.array([sample.writer for sample in originals])
    # Training and validation each need a sample of the writer in every fold.
    for fold in range(count):
        trained, sizes = np.unique(
            writers[(assigned != fold) & (assigned != LEFT_OUT)], return_counts=True
        )
        assigned[~np.isin(writers, trained[sizes >= 2])] = LEFT_OUT
    kept = assigned != LEFT_OUT
    lacking_writers = np.unique(writers[~kept]).tolist()
    if kept.mean() < 0.5 or len(set(writers[kept])) < 2:
        cause = assigner.shortage([originals[row] for row in np.flatnonzero(~kept).tolist()], folds)
        raise InputError(
            f"The {split} split leaves out {len(lacking_writers):,} of the {len(set(writers)):,} "
            f"writers, with {(~kept).sum():,} of the {len(kept):,} samples: {cause}."
        )
    if (filled := _filled(assigned)) < count:
        raise InputError(f"This dataset fills only {filled} of the {split} split's {count} folds.")

    cut = Cut([], dict.fromkeys(lacking_writers, f"lacks {assigner.need.format(folds=count)}"))
    assigned, kept = assigned[places], kept[places]
    for fold in range(count):
        fitted = np.flatnonzero(kept & (assigned != fold))
        held = carve_validation([samples[row] for row in fitted.tolist()], split, (seed, fold))
        cut.folds.append(Fold(fitted[~held], fitted[held], np.flatnonzero(assigned == fold)))
    return cut


def _filled(assigned: Indices) -> int:
    """How many folds have a sample to test."""
    return len(set(assigned.tolist()) - {LEFT_OUT, NEVER_TESTED})
