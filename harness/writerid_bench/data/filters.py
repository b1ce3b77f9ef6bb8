"""The filters that select part of a dataset by writer, page or text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from writerid_bench.data.samples import Filtered, Sample
from writerid_bench.errors import InputError, suggestion

Filter = Callable[[Sequence[Sample]], list[Sample]]


def apply_filters(
    samples: list[Sample], filters: dict[str, Filter]
) -> tuple[list[Sample], list[Filtered]]:
    """Apply the filters in turn, and return the remaining samples and what each filter removed.

    `filters` maps a key of the `dataset` section to the filter that it asks for.
    """
    removed = []
    for key, keep in filters.items():
        kept = keep(samples)
        if not kept:
            raise InputError(f"dataset.{key} leaves none of {len(samples):,} samples. Loosen it.")
        if len(kept) < len(samples):
            gone = natural_sorted(_writers(samples) - _writers(kept))
            removed.append(Filtered(key, len(samples) - len(kept), gone))
        samples = kept
    return samples, removed


def without_punctuation(samples: Sequence[Sample]) -> list[Sample]:
    """Drop the samples whose text is known and has no letter or digit."""
    return [each for each in samples if each.text is None or any(map(str.isalnum, each.text))]


def by_writers(samples: Sequence[Sample], wanted: int | Sequence[str]) -> list[Sample]:
    """Keep the samples of the listed writers or, given a number, of that many first writers."""
    known = _writers(samples)
    chosen = set(natural_sorted(known)[:wanted] if isinstance(wanted, int) else wanted)
    if unknown := natural_sorted(chosen - known):
        raise InputError(
            f"dataset.writers names '{unknown[0]}', who has no sample here or none that passes "
            f"the other filters. {suggestion(unknown[0], known)}"
        )
    return [sample for sample in samples if sample.writer in chosen]


def with_min_pages(samples: Sequence[Sample], least: int) -> list[Sample]:
    """Keep the samples of the writers who have at least `least` pages."""
    pages = _pages(samples)
    return [sample for sample in samples if len(pages[sample.writer]) >= least]


def on_first_pages(samples: Sequence[Sample], most: int) -> list[Sample]:
    """Keep the samples on each writer's first `most` pages, in natural order of the page ids."""
    first = {writer: set(natural_sorted(pages)[:most]) for writer, pages in _pages(samples).items()}
    return [sample for sample in samples if sample.page in first[sample.writer]]


def natural_sorted(ids: Iterable[str]) -> list[str]:
    """Return the ids sorted with their numbers by value, so that `page2` precedes `page10`."""
    return sorted(ids, key=lambda id: (re.sub(r"\d+", lambda run: run[0].zfill(20), id), id))


def _writers(samples: Sequence[Sample]) -> set[str]:
    return {sample.writer for sample in samples}


def _pages(samples: Sequence[Sample]) -> dict[str, set[str]]:
    pages = defaultdict(set)
    for sample in samples:
        if sample.page is None:
            raise InputError(
                f"dataset.min_pages and max_pages need each sample's page, and {sample.name} has "
                "none. Give the pages, or remove the key."
            )
        pages[sample.writer].add(sample.page)
    return pages
