"""Joining a dataset to train on and another to test on, whose writers must stay apart."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from writerid_bench.data.dataset import Dataset
from writerid_bench.data.joint_decoding import decode_together
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Sample
from writerid_bench.keys import key_of

TRAINING_PREFIX = "train:"


@dataclass(frozen=True)
class JoinedDataset(Dataset):
    """The samples of a training dataset, with prefixed ids, and then those of a test dataset."""

    training: Dataset
    test: Dataset
    also_tested: dict[str, str]
    """The reason to take a training writer for one of the test dataset's, by their prefixed id."""


def join_datasets(
    training: Dataset, test: Dataset, readers: tuple[Reader, Reader], cache: Path, *, keep: bool
) -> JoinedDataset:
    """Join two datasets, which `readers` have loaded, and find the writers who are in both."""
    sources = [(readers[0], training.samples), (readers[1], test.samples)]
    images, decoded = decode_together(sources, cache, keep=keep)
    prefix = TRAINING_PREFIX
    while any(it.startswith(prefix) for s in test.samples for it in (s.name, s.writer)):
        prefix += ":"

    def prefixed(samples: list[Sample]) -> list[Sample]:
        return [
            replace(
                each,
                name=prefix + each.name,
                writer=prefix + each.writer,
                file=prefix + (each.file or each.name),
                original=each.original and prefix + each.original,
            )
            for each in samples
        ]

    count, also_tested = len(training.samples), {}
    tested = {image.copy_group for image in decoded[count:]}
    same_ids = readers[0].shares_writer_ids(readers[1])
    same_people = {each.writer for each in test.samples if same_ids}
    for sample, image in zip(training.samples, decoded, strict=False):
        if sample.writer in same_people:
            also_tested[prefix + sample.writer] = (
                f"the same {readers[0].collection} writer is tested"
            )
        elif image.copy_group in tested:
            also_tested[prefix + sample.writer] = "has a copy of an image of the test dataset"

    skipped = [replace(each, path=prefix + each.path) for each in training.skipped]
    tags = training.dpi_key, test.dpi_key
    return JoinedDataset(
        title=f"{training.title} to {test.title}",
        holds_words=test.holds_words,
        samples=prefixed(training.samples) + test.samples,
        images=images,
        images_key=key_of(training.images_key, test.images_key),
        dpi_key=key_of(tags) if any(tags) else None,
        fingerprint=key_of(training.fingerprint, test.fingerprint),
        sample_hashes=np.concatenate([training.sample_hashes, test.sample_hashes]),
        skipped=skipped + test.skipped,
        filtered=training.filtered + [replace(it, section="test_dataset") for it in test.filtered],
        present=prefixed(training.present) + test.present,
        copies=[*map(prefixed, training.copies), *test.copies],
        near_copies=[*map(prefixed, training.near_copies), *test.near_copies],
        notes=[
            f"Training on {_size(training)}, and testing on {_size(test)}.",
            *training.notes,
            *(f"In the test dataset: {note}" for note in test.notes),
        ],
        training=training,
        test=test,
        also_tested=also_tested,
    )


def _size(dataset: Dataset) -> str:
    writers = len({sample.writer for sample in dataset.samples})
    return f"{dataset.title} ({len(dataset.samples):,} samples by {writers:,} writers)"
