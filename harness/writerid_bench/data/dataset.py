"""Loading a dataset: its usable samples, their decoded images, and what was left out."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from writerid_bench.data.decoding import BLANK, Decoded, decode
from writerid_bench.data.filters import apply_filters
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.near_copies import link_to_originals
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Filtered, Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of


@dataclass(frozen=True)
class Dataset:
    """A dataset that is ready to split, with an image for each sample in the same order."""

    title: str
    holds_words: bool
    """Whether each sample is one word, and not a line or a page."""
    samples: list[Sample]
    images: ImageStore
    images_key: str
    """A hash of the pixels and `dpi_key`, so that cached features outlive a corrected label."""
    dpi_key: str | None
    """A hash of the images' resolution tags, or None if no image has one."""
    fingerprint: str
    """A hash of the pixels and the labels, which moving the dataset's folder does not change."""
    sample_hashes: NDArray[np.uint64]
    """(samples, 2): hashes of a sample's pixels and of its page, to recognise it elsewhere."""
    skipped: list[Skipped]
    filtered: list[Filtered]
    present: list[Sample]
    """What this copy of the dataset holds: the samples, and the blank and identical images."""
    copies: list[list[Sample]]
    """Groups of identical images. At most the first of each is among the samples."""
    near_copies: list[list[Sample]]
    """Groups of images that were saved again, resized or cropped, with the labels that they came
    with. All of a group are among the samples, unless they have different writers."""
    notes: list[str]
    """Sentences on how the labels were read, and on outlines and near-copies."""


def load_dataset(reader: Reader, cache: Path, *, keep: bool = True) -> Dataset:
    """List, filter and decode the reader's samples, and raise `InputError` if few are usable.

    Decoded images are read from the folder `cache`, and written there if `keep` is set.
    """
    dataset, refusal = examine_dataset(reader, cache, keep=keep)
    if refusal:
        raise InputError(refusal)
    return dataset


def examine_dataset(
    reader: Reader, cache: Path, *, keep: bool = True
) -> tuple[Dataset, str | None]:
    """Load a dataset as `load_dataset` does, but returns the reason to refuse it beside it.

    There is a reason if under half the images are usable, or if only one writer's are.
    """
    listing = reader.listing()
    distinct, repeated = _deduplicate(listing.samples)
    distinct = reader.split_into_pages(distinct)
    listed, filtered = apply_filters(distinct, reader.filters() if distinct else {})
    store, decoded = decode(reader, listed, cache, keep=keep)

    problems = {row: image.problem for row, image in enumerate(decoded) if image.problem}
    copies = _groups(listed, [image.key for image in decoded], problems)
    problems |= _identical(listed, copies)
    near_copies = _groups(listed, [image.group for image in decoded], problems)
    disputed = [row for group in near_copies if _writers_differ(listed, group) for row in group]
    problems |= dict.fromkeys(disputed, "a near-copy of an image by another writer")
    kept_together = [group for group in near_copies if group[0] not in problems]
    tied = link_to_originals(listed, kept_together) if kept_together else listed

    rows = [row for row in range(len(listed)) if row not in problems]
    unusable = [Skipped(listed[row].found_at, problems[row]) for row in sorted(problems)]
    samples = [tied[row] for row in rows]
    pixels_key = key_of([decoded[row].key for row in rows])
    tags = [decoded[row].dpi for row in rows]
    dpi_key = key_of(tags) if any(tags) else None
    hashes = [_sample_hashes(reader, tied[row], decoded[row]) for row in rows]
    labels = [(s.name, s.writer, s.page, s.text, *filter(None, [s.original])) for s in samples]
    dataset = Dataset(
        title=reader.title,
        holds_words=listing.holds_words,
        samples=samples,
        images=store.take(np.array(rows, np.int64)),
        images_key=key_of(pixels_key, dpi_key) if dpi_key else pixels_key,
        dpi_key=dpi_key,
        fingerprint=key_of(pixels_key, labels),
        sample_hashes=np.array(hashes, np.uint64),
        skipped=[*listing.skipped, *repeated, *unusable],
        filtered=filtered,
        present=[
            s for s, image in zip(listed, decoded, strict=True) if image.problem in (None, BLANK)
        ],
        copies=[[listed[row] for row in group] for group in copies],
        near_copies=[[listed[row] for row in group] for group in near_copies],
        notes=[*listing.notes, *_outline_note(decoded), *_near_copy_note(samples)],
    )
    # Unlabelled files met no filter, so their count is scaled by the fraction that filters kept.
    lost = len(unusable) + len(listing.skipped) * (len(listed) / len(distinct) if distinct else 1)
    one_left = len({s.writer for s in samples}) == 1 < len({s.writer for s in listed})
    return dataset, _refusal(dataset, one_left) if len(rows) < lost or one_left else None


def _deduplicate(samples: Sequence[Sample]) -> tuple[list[Sample], list[Skipped]]:
    """Return one sample for each name, sorted, and the repeated entries that are skipped."""
    by_name: dict[str, Sample] = {}
    repeated = []
    for sample in sorted(samples, key=lambda s: (s.name, s.file != s.name, s.file or "")):
        if first := by_name.get(sample.name):
            repeated.append(Skipped(sample.found_at, f"a duplicate entry for {first.name}"))
        else:
            by_name[sample.name] = sample
    return list(by_name.values()), repeated


def _groups(
    samples: Sequence[Sample], keys: Sequence[str | int | None], unusable: Container[int]
) -> list[list[int]]:
    """Group the rows that share a key, shortest name first, since `a (1).png` copies `a.png`."""
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        if key is not None and row not in unusable:
            groups[key].append(row)
    return [
        sorted(rows, key=lambda row: len(samples[row].name.rpartition(".")[0]))
        for rows in groups.values()
        if len(rows) > 1
    ]


def _identical(samples: Sequence[Sample], copies: list[list[int]]) -> dict[int, str]:
    """Return the reason to leave out each exact duplicate, which could only leak into a test."""
    problems: dict[int, str] = {}
    for group in copies:
        problems |= dict.fromkeys(group[1:], f"identical to {samples[group[0]].name}")
        if _writers_differ(samples, group):
            problems[group[0]] = "identical to an image by another writer"
    return problems


def _writers_differ(samples: Sequence[Sample], copies: Iterable[int]) -> bool:
    return len({samples[row].writer for row in copies}) > 1


def _outline_note(decoded: Sequence[Decoded]) -> list[str]:
    if not (count := sum(image.outlined for image in decoded)):
        return []
    return [
        f"Images that keep only the text lines of their ALTO or PAGE files: {count:,}. To use "
        "them whole, set dataset.outlines: false."
    ]


def _near_copy_note(samples: Sequence[Sample]) -> list[str]:
    copies = [sample for sample in samples if sample.original]
    return [
        f"{len(copies):,} images are near-copies of others, as {first.name} is of "
        f"{first.original}. Each stays on its original's side of the split."
        for first in copies[:1]
    ]


def _sample_hashes(reader: Reader, sample: Sample, image: Decoded) -> tuple[int, int]:
    page = key_of(reader.collection, sample.writer, sample.page) if sample.page else image.origin
    return int(image.origin[:16], 16), int(page[:16], 16)


def _refusal(dataset: Dataset, one_writer_left: bool) -> str:
    usable, skipped = len(dataset.samples), dataset.skipped
    ((reason, _),) = Counter(each.reason for each in skipped).most_common(1)
    example = next(each.path for each in skipped if each.reason == reason)
    step = "Check that the dataset is whole and its paths are right. " * (reason == "no such file")
    whose = ", all by one writer" * one_writer_left
    return (
        f"Only {usable} of the {usable + len(skipped)} images of {dataset.title} are usable"
        f"{whose}. For example, {example}: {reason}. {step}`writerid-bench data check` lists every "
        "image that is left out."
    )
