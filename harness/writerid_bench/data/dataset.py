"""A dataset that is ready to split: usable samples, their images, and what was left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.data.decoding import Decoded, decode
from writerid_bench.data.images import ImageStore
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Sample, Skipped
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


def load_dataset(reader: Reader, cache: Path, *, keep: bool = True) -> Dataset:
    listing = reader.listing()
    listed = sorted(listing.samples, key=lambda sample: sample.name)
    store, decoded = decode(reader, listed, cache, keep=keep)

    problems = _problems(listed, decoded)
    rows = [row for row in range(len(listed)) if row not in problems]
    skipped = [*listing.skipped, *(Skipped(listed[row].name, why) for row, why in problems.items())]
    if len(rows) < len(skipped):
        ((reason, _),) = Counter(each.reason for each in skipped).most_common(1)
        example = next(each.path for each in skipped if each.reason == reason)
        raise InputError(
            f"Only {len(rows)} of the {len(rows) + len(skipped)} images of {reader.title} are "
            f"usable. For example, {example}: {reason}. Check that the dataset is whole."
        )

    samples = [listed[row] for row in rows]
    images_key = key_of([decoded[row].key for row in rows])
    return Dataset(
        title=reader.title,
        holds_words=reader.holds_words,
        samples=samples,
        images=store.take(np.array(rows, np.int64)),
        images_key=images_key,
        fingerprint=key_of(images_key, [(s.name, s.writer, s.page, s.text) for s in samples]),
        marks=np.array([_marks(reader, listed[row], decoded[row]) for row in rows], np.uint64),
        skipped=skipped,
    )


def _marks(reader: Reader, sample: Sample, image: Decoded) -> tuple[int, int]:
    page = key_of(reader.format, sample.writer, sample.page) if sample.page else image.key
    return int(image.key[:16], 16), int(page[:16], 16)


def _problems(samples: Sequence[Sample], decoded: Sequence[Decoded]) -> dict[int, str]:
    """Why rows cannot be used. Copies go, since a split could put them on both of its sides."""
    problems = {}
    copies = defaultdict(list)
    for row, image in enumerate(decoded):
        if image.problem:
            problems[row] = image.problem
        else:
            copies[image.key].append(row)
    for first, *others in copies.values():
        problems |= dict.fromkeys(others, f"identical to {samples[first].name}")
        if any(samples[row].writer != samples[first].writer for row in others):
            problems[first] = "identical to an image by another writer"
    return dict(sorted(problems.items()))
