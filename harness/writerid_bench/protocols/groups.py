"""Groups of samples that stay together, and seeded orders of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.keys import key_of

Grouping = Callable[[Sample], str]
Groups = dict[str, list[int]]

EXTENSION = re.compile(r"\.\w+(?=(#\d+)?$)")


def by_writer(sample: Sample) -> str:
    return sample.writer


def by_page(sample: Sample) -> str:
    return sample.page or ""


def by_sheet(sample: Sample) -> str:
    """A page, told from other writers' pages of that name.

    A sample whose page is unknown has a sheet to itself, which it shares with its near-copies.
    """
    return f"{sample.writer}\n{sample.page}" if sample.page else sample.original or sample.name


def by_text(sample: Sample) -> str:
    """`The` and `the` are one word."""
    return (sample.text or "").casefold()


def by_sample(sample: Sample) -> str:
    """As if it were a PNG, so that a copy of a dataset in another format has the same folds."""
    return EXTENSION.sub(".png", sample.name)


def group(samples: Sequence[Sample], by: Grouping, rows: Iterable[int] | None = None) -> Groups:
    """The rows of each group, with the groups in order of their names."""
    groups = defaultdict(list)
    for row in range(len(samples)) if rows is None else rows:
        groups[by(samples[row])].append(row)
    return dict(sorted(groups.items()))


def shuffled(groups: Groups, *seed: object) -> list[list[int]]:
    """An order by hash, which no file order or library version can change."""
    salt = key_of(*seed)
    return [groups[name] for name in sorted(groups, key=lambda name: key_of(salt, name))]


def shuffled_samples(samples: Sequence[Sample], rows: list[int], *seed: object) -> list[int]:
    return [row for alike in shuffled(group(samples, by_sample, rows), *seed) for row in alike]


def repetitions(samples: Sequence[Sample], rows: list[int], *seed: object) -> list[list[int]]:
    """The rows of each word, with both the words and their rows shuffled."""
    words = shuffled(group(samples, by_text, rows), *seed)
    return [shuffled_samples(samples, word, *seed) for word in words]


def shared_pages(samples: Sequence[Sample], these: Indices, those: Indices) -> set[str]:
    """The known pages that have samples on both sides."""
    one, other = ({by_sheet(samples[row]) for row in rows.tolist()} for rows in (these, those))
    return one & other


def originals_among(samples: Sequence[Sample]) -> tuple[list[Sample], Indices]:
    """The samples without their near-copies, and each sample's place among those.

    If an original is not among the samples, its first near-copy stands for it.
    """
    leaders = {sample.name: sample for sample in samples if not sample.original}
    for sample in samples:
        leaders.setdefault(sample.original or sample.name, sample)
    places = {name: place for place, name in enumerate(leaders)}
    rows = [places[sample.original or sample.name] for sample in samples]
    return list(leaders.values()), np.array(rows, np.int64)
