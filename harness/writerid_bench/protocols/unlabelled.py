"""Adding a folder of images without labels to a benchmark's folds, for methods that use them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from writerid_bench.data.joined import JoinedDataset
from writerid_bench.data.joint_decoding import Source, decode_together
from writerid_bench.data.paths import files_in, images_among, portable_name
from writerid_bench.data.readers.base import FolderReader, Listing, Reader
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of
from writerid_bench.protocols.benchmark import Benchmark
from writerid_bench.protocols.fold import UnlabelledImages
from writerid_bench.protocols.groups import on_held_out_pages


class UnlabelledFolder(FolderReader):
    """Every image below a folder, whatever its name."""

    format: str = "unlabelled"

    def listing(self) -> Listing:
        """List each image as a sample without a writer."""
        files = images_among(files_in(self.path))
        return Listing([Sample(portable_name(file), "", file=file) for file in files])


def with_unlabelled(
    benchmark: Benchmark, readers: list[Reader], folder: Path, cache: Path, *, keep: bool = True
) -> Benchmark:
    """Give each fold the folder's images, but for copies of those on its held-out pages.

    `readers` loaded the benchmark's dataset, or its two. The benchmark keeps its key.
    """
    dataset, reader = benchmark.dataset, UnlabelledFolder(path=folder)
    parts = [dataset.training, dataset.test] if isinstance(dataset, JoinedDataset) else [dataset]
    sources: list[Source] = [(it, part.samples) for it, part in zip(readers, parts, strict=True)]
    listed = reader.split_into_pages(reader.listing().samples)
    store, decoded = decode_together([*sources, (reader, listed)], cache, keep=keep)
    count = len(dataset.samples)
    usable = [row for row in range(count, len(decoded)) if not decoded[row].problem]
    if not usable:
        cause = f", as {listed[0].name}: {decoded[count].problem}" if listed else ""
        raise InputError(f"unlabelled: {folder} has no usable image{cause}. Name another folder.")

    folds = []
    for fold in benchmark.split.folds:
        held = np.flatnonzero(on_held_out_pages(dataset.samples, fold)).tolist()
        leaking = {decoded[row].copy_group for row in held}
        rows = [row for row in usable if decoded[row].copy_group not in leaking]
        key = key_of([(decoded[row].key, decoded[row].dpi) for row in rows])
        images = UnlabelledImages(store.take(np.array(rows, np.int64)), key)
        folds.append(replace(fold, unlabelled_images=images))
    fewest = min(len(fold.unlabelled_images.store) for fold in folds if fold.unlabelled_images)
    note = (
        f"Unlabelled images: {len(listed):,}, of which {len(listed) - len(usable):,} are unusable. "
        f"A fold leaves out up to {len(usable) - fewest:,} as copies of its held-out pages' images."
    )
    dataset = replace(dataset, images=store.take(np.arange(count)), notes=[*dataset.notes, note])
    return replace(benchmark, dataset=dataset, split=replace(benchmark.split, folds=folds))
