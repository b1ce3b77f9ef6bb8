"""Groups of samples that stay together, and seeded orders of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from writerid_bench.data.samples import Sample
from writerid_bench.keys import key_of

Grouping = Callable[[Sample], str]
Groups = dict[str, list[int]]


def by_writer(sample: Sample) -> str:
    return sample.writer


def by_page(sample: Sample) -> str:
    return sample.page or ""


def by_text(sample: Sample) -> str:
    """`The` and `the` are one word."""
    return (sample.text or "").casefold()


def by_sample(sample: Sample) -> str:
    return sample.name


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


def repetitions(samples: Sequence[Sample], rows: list[int], *seed: object) -> list[list[int]]:
    """The rows of each word, with both the words and their rows shuffled."""
    return [
        [row for (row,) in shuffled(group(samples, by_sample, word), *seed)]
        for word in shuffled(group(samples, by_text, rows), *seed)
    ]
