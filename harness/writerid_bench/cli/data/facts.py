"""What `data check` finds. Its JSON is these values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from writerid_bench.data.dataset import Dataset
from writerid_bench.data.filters import in_order
from writerid_bench.data.samples import Sample, word_length
from writerid_bench.protocols.groups import shared_pages
from writerid_bench.protocols.protocol import Split

Facts = dict[str, Any]


def dataset_facts(dataset: Dataset) -> Facts:
    samples = dataset.samples
    by_writer = Counter(sample.writer for sample in samples)
    pages = {(sample.writer, sample.page) for sample in samples if sample.page}
    lengths = Counter(word_length(sample.text) for sample in samples if sample.text)
    _, heights, widths = dataset.images.boxes.T.tolist()
    return {
        "dataset": dataset.title,
        "fingerprint": dataset.fingerprint,
        "samples": len(samples),
        "writers": len(by_writer),
        "pages": len(pages),
        "samples_without_page": sum(sample.page is None for sample in samples),
        "samples_without_text": len(samples) - lengths.total(),
        "spread": {
            "samples_per_writer": _spread(by_writer.values()),
            "pages_per_writer": _spread(Counter(writer for writer, _ in pages).values()),
            "height": _spread(heights),
            "width": _spread(widths),
            "word_length": _spread(lengths.elements()),
        },
        "by_writer": {writer: by_writer[writer] for writer in in_order(by_writer)},
        "by_length": dict(sorted(lengths.items())),
        "notes": dataset.notes,
        "filtered": [asdict(each) for each in dataset.filtered],
        "skipped": [asdict(each) for each in dataset.skipped],
        "duplicates": [_duplicates(copies) for copies in dataset.copies],
        "near_copies": [_duplicates(copies) for copies in dataset.near_copies],
    }


def split_facts(samples: Sequence[Sample], split: Split) -> Facts:
    folds = [
        {
            "train": len(fold.train),
            "validation": len(fold.validation),
            "test": len(fold.test),
            "shared_pages": len(shared_pages(samples, fold.fitted, fold.test)),
        }
        for fold in split.folds
    ]
    return {
        "name": split.name,
        "pages": split.pages,
        "folds": folds,
        "left_out": split.left_out,
        "skipped": [asdict(each) for each in split.skipped],
    }


def _spread(values: Iterable[int]) -> dict[str, float] | None:
    if not (listed := list(values)):
        return None
    return {"least": min(listed), "median": float(np.median(listed)), "most": max(listed)}


def _duplicates(copies: Sequence[Sample]) -> Facts:
    folds = zip(*(sample.parts for sample in copies), strict=False)
    return {
        "paths": [sample.found_at for sample in copies],
        "writers": in_order({sample.writer for sample in copies}),
        "across_own_split": any(len(set(parts) - {None}) > 1 for parts in folds),
    }
