"""A dataset that is ready to split: usable samples, their images, and what was left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.data.decoding import BLANK, Decoded, decode
from writerid_bench.data.filters import apply_filters
from writerid_bench.data.images import ImageStore
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Filtered, Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of


@dataclass(frozen=True)
class Dataset:
    title: str
    holds_words: bool
    samples: list[Sample]
    images: ImageStore
    images_key: str
    """Of the pixels alone, so that features outlive a corrected label."""
    fingerprint: str
    """Of the pixels and the labels, wherever the folder lies."""
    marks: NDArray[np.uint64]
    """(samples, 2): hashes of a sample's pixels and of its page, to know it in other datasets."""
    skipped: list[Skipped]
    filtered: list[Filtered]
    present: list[Sample]
    """What this copy of the dataset holds: the samples, and the blank and identical images."""
    copies: list[list[Sample]]
    """Groups of identical images. At most the first of each is among the samples."""
    notes: list[str]
    """The reader's sentences on how it read the labels."""


def load_dataset(reader: Reader, cache: Path, *, keep: bool = True) -> Dataset:
    dataset, refusal = examine_dataset(reader, cache, keep=keep)
    if refusal:
        raise InputError(refusal)
    return dataset


def examine_dataset(
    reader: Reader, cache: Path, *, keep: bool = True
) -> tuple[Dataset, str | None]:
    """Whatever is usable, and the reason to refuse it if that is under half."""
    listing = reader.listing()
    distinct, repeated = _once_each(listing.samples)
    distinct = reader.split_into_pages(distinct)
    listed, filtered = apply_filters(distinct, reader.filters() if distinct else {})
    store, decoded = decode(reader, listed, cache, keep=keep)

    copies = _copies(listed, decoded)
    problems = _problems(listed, decoded, copies)
    rows = [row for row in range(len(listed)) if row not in problems]
    unusable = [Skipped(listed[row].found_at, why) for row, why in problems.items()]
    samples = [listed[row] for row in rows]
    images_key = key_of([decoded[row].key for row in rows])
    marks = [_marks(reader, listed[row], decoded[row]) for row in rows]
    dataset = Dataset(
        title=reader.title,
        holds_words=listing.holds_words,
        samples=samples,
        images=store.take(np.array(rows, np.int64)),
        images_key=images_key,
        fingerprint=key_of(images_key, [(s.name, s.writer, s.page, s.text) for s in samples]),
        marks=np.array(marks, np.uint64),
        skipped=[*listing.skipped, *repeated, *unusable],
        filtered=filtered,
        present=[
            s for s, image in zip(listed, decoded, strict=True) if image.problem in (None, BLANK)
        ],
        copies=[[listed[row] for row in group] for group in copies],
        notes=listing.notes,
    )
    # Unlabelled files passed through no filter, so they count in the share that the filters kept.
    lost = len(unusable) + len(listing.skipped) * (len(listed) / len(distinct) if distinct else 1)
    return dataset, _refusal(dataset) if len(rows) < lost else None


def _once_each(samples: Sequence[Sample]) -> tuple[list[Sample], list[Skipped]]:
    """In order of their names, which a repeated row or an archive unpacked twice would share."""
    by_name: dict[str, Sample] = {}
    repeated = []
    for sample in sorted(samples, key=lambda s: (s.name, s.file != s.name, s.file or "")):
        if first := by_name.get(sample.name):
            repeated.append(Skipped(sample.found_at, f"a duplicate entry for {first.name}"))
        else:
            by_name[sample.name] = sample
    return list(by_name.values()), repeated


def _copies(samples: Sequence[Sample], decoded: Sequence[Decoded]) -> list[list[int]]:
    """The shortest name leads each group, since `a (1).png` is the copy of `a.png`."""
    groups = defaultdict(list)
    for row, image in enumerate(decoded):
        if not image.problem:
            groups[image.key].append(row)
    return [
        sorted(rows, key=lambda row: len(samples[row].name.rpartition(".")[0]))
        for rows in groups.values()
        if len(rows) > 1
    ]


def _problems(
    samples: Sequence[Sample], decoded: Sequence[Decoded], copies: list[list[int]]
) -> dict[int, str]:
    """Why rows cannot be used. Copies go, since a split could put them on both of its sides."""
    problems = {row: image.problem for row, image in enumerate(decoded) if image.problem}
    for first, *others in copies:
        problems |= dict.fromkeys(others, f"identical to {samples[first].name}")
        if any(samples[row].writer != samples[first].writer for row in others):
            problems[first] = "identical to an image by another writer"
    return dict(sorted(problems.items()))


def _marks(reader: Reader, sample: Sample, image: Decoded) -> tuple[int, int]:
    page = key_of(reader.collection, sample.writer, sample.page) if sample.page else image.origin
    return int(image.origin[:16], 16), int(page[:16], 16)


def _refusal(dataset: Dataset) -> str:
    usable, skipped = len(dataset.samples), dataset.skipped
    ((reason, _),) = Counter(each.reason for each in skipped).most_common(1)
    example = next(each.path for each in skipped if each.reason == reason)
    return (
        f"Only {usable} of the {usable + len(skipped)} images of {dataset.title} are usable. "
        f"For example, {example}: {reason}. Check that the dataset is whole and its paths are "
        "right; `writerid-bench data check` lists every image that is left out."
    )
