"""Grouping samples by writer, page or text, and shuffling the groups reproducibly."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from writerid_bench.arrays import Indices, Mask
from writerid_bench.data.samples import Sample
from writerid_bench.keys import key_of
from writerid_bench.protocols.fold import Fold

Grouping = Callable[[Sample], str]
"""A function that returns the name of a sample's group."""
Groups = dict[str, list[int]]
"""The dataset's row numbers in each group, by the group's name."""

EXTENSION = re.compile(r"\.\w+(?=(#\d+)?$)")


def by_writer(sample: Sample) -> str:
    """Return the sample's writer, for grouping samples by writer."""
    return sample.writer


def by_page(sample: Sample) -> str:
    """Return the sample's page id or an empty string, for grouping one writer's samples."""
    return sample.page or ""


def by_unique_page(sample: Sample) -> str:
    """Return an id for the sample's page that no other writer's page has.

    A sample whose page is unknown counts as a page of its own, together with its near-copies.
    """
    return f"{sample.writer}\n{sample.page}" if sample.page else sample.original or sample.name


def by_text(sample: Sample) -> str:
    """Return the sample's text in lower case, so that `The` and `the` fall in one group."""
    return (sample.text or "").casefold()


def by_sample(sample: Sample) -> str:
    """Return the sample's name as a PNG's, so that the image format never changes the folds."""
    return EXTENSION.sub(".png", sample.name)


def group(samples: Sequence[Sample], by: Grouping, rows: Iterable[int] | None = None) -> Groups:
    """Group all samples, or only `rows`, and return each group's rows, sorted by group name."""
    groups = defaultdict(list)
    for row in range(len(samples)) if rows is None else rows:
        groups[by(samples[row])].append(row)
    return dict(sorted(groups.items()))


def shuffled(groups: Groups, *seed: object) -> list[list[int]]:
    """Return the groups' rows in an order by seeded hash, which no library version can change."""
    salt = key_of(*seed)
    return [groups[name] for name in sorted(groups, key=lambda name: key_of(salt, name))]


def rows_of(groups: Iterable[list[int]]) -> Indices:
    """Return the rows of all the groups together, in order."""
    return np.array(sorted(row for own in groups for row in own), np.int64)


def shuffled_samples(samples: Sequence[Sample], rows: list[int], *seed: object) -> list[int]:
    """Return the rows in an order that depends only on the seed and the samples' names."""
    return [row for alike in shuffled(group(samples, by_sample, rows), *seed) for row in alike]


def repetitions(samples: Sequence[Sample], rows: list[int], *seed: object) -> list[list[int]]:
    """Return the rows of each distinct word, with both the words and their rows shuffled."""
    words = shuffled(group(samples, by_text, rows), *seed)
    return [shuffled_samples(samples, word, *seed) for word in words]


def shared_pages(samples: Sequence[Sample], these: Indices, those: Indices) -> set[str]:
    """Return the ids of the pages that have samples in both sets of rows."""
    one, other = (
        {by_unique_page(samples[row]) for row in rows.tolist()} for rows in (these, those)
    )
    return one & other


def on_held_out_pages(samples: Sequence[Sample], fold: Fold) -> Mask:
    """Return a mask of the samples on the pages that a fold tests or validates on."""
    pages = list(map(by_unique_page, samples))
    rows = np.r_[fold.with_strangers("validation"), fold.with_strangers("test")]
    held = {pages[row] for row in rows.tolist()}
    return np.array([page in held for page in pages])


def originals_among(samples: Sequence[Sample]) -> tuple[list[Sample], Indices]:
    """Return the samples less their near-copies, and for each sample its original's index there.

    If an original is not among the samples, its first near-copy stands for it.
    """
    originals = {sample.name: sample for sample in samples if not sample.original}
    for sample in samples:
        originals.setdefault(sample.original or sample.name, sample)
    indices = {name: index for index, name in enumerate(originals)}
    rows = [indices[sample.original or sample.name] for sample in samples]
    return list(originals.values()), np.array(rows, np.int64)
