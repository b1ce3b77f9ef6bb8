"""Decoding a dataset into an image store, once."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import BaseModel, ValidationError

from writerid_bench.arrays import Image, batch_slices
from writerid_bench.data.formats.image_files import UnusableImage
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.near_copies import Suspects, near_copy_groups
from writerid_bench.data.readers.base import FolderReader, Reader
from writerid_bench.data.samples import Sample
from writerid_bench.files import written_by_rename
from writerid_bench.imaging.ink import binarised, is_blank
from writerid_bench.imaging.matching import Landmarks, landmarks_of
from writerid_bench.keys import key_of, key_of_bytes
from writerid_bench.source import source_key

BLANK = "blank image"

WORTH_PROCESSES = 8_000
"""So many images are small ones. Their time goes to Python, which threads cannot share."""
MOST_PROCESSES = 16


@dataclass(frozen=True)
class Decoded:
    height: int = 0
    width: int = 0
    key: str = ""
    """Of the pixels, whatever file they came from."""
    origin: str = ""
    """The key before any binarising."""
    problem: str | None = None
    group: int | None = None
    """A number that the image shares with its near-copies."""


class _Index(BaseModel):
    images: list[Decoded]


def decode(
    reader: Reader, samples: Sequence[Sample], folder: Path, *, keep: bool = True
) -> tuple[ImageStore, list[Decoded]]:
    """The samples' images, from `folder` if it has them. Without `keep`, nothing is written."""
    code = source_key(__name__, type(reader).__module__)
    key = key_of(code, reader.binarise, [(s.name, reader.signature(s)) for s in samples])
    pixels, index = folder / f"{key}.pixels", folder / f"{key}.json"

    decoded = _stored(pixels, index)
    if decoded is None and keep:
        with written_by_rename(pixels) as scratch, scratch.open("wb") as sink:
            decoded = _decode_into(sink, reader, samples)
        with written_by_rename(index) as scratch:
            scratch.write_text(_Index(images=decoded).model_dump_json())
    elif decoded is None:
        with Path(os.devnull).open("wb") as sink:
            decoded = _decode_into(sink, reader, samples)

    shapes = np.array([(image.height, image.width) for image in decoded], np.int64).reshape(-1, 2)
    sizes = shapes.prod(axis=1)
    return ImageStore(pixels, np.column_stack([sizes.cumsum() - sizes, shapes])), decoded


def _stored(pixels: Path, index: Path) -> list[Decoded] | None:
    with suppress(FileNotFoundError, ValidationError):
        decoded = _Index.model_validate_json(index.read_bytes()).images
        if pixels.stat().st_size == sum(image.height * image.width for image in decoded):
            return decoded
    return None


def _decode_into(sink: BinaryIO, reader: Reader, samples: Sequence[Sample]) -> list[Decoded]:
    pool, in_flight = pool_for(len(samples))
    decoded, decode_one = [], partial(_decode_one, reader)
    distinct: dict[str, tuple[Sample, Landmarks]] = {}
    with pool:
        for rows in batch_slices(len(samples), in_flight):
            done = pool.map(decode_one, samples[rows], chunksize=64)
            for sample, (content, image, landmarks) in zip(samples[rows], done, strict=True):
                sink.write(content)
                decoded.append(image)
                if landmarks:
                    distinct.setdefault(image.origin, (sample, landmarks))
        if not distinct:
            return decoded
        searched, landmarks_of_each = zip(*distinct.values(), strict=True)
        examine = partial(_examine, pool, reader, searched)
        found = near_copy_groups([each.name for each in searched], landmarks_of_each, examine)
    groups = dict(zip(distinct, found.tolist(), strict=True))
    return [replace(image, group=groups.get(image.origin)) for image in decoded]


def _decode_one(reader: Reader, sample: Sample) -> tuple[bytes, Decoded, Landmarks | None]:
    try:
        image = reader.image(sample)
    except UnusableImage as error:
        return b"", Decoded(problem=str(error)), None
    if is_blank(image):
        return b"", Decoded(problem=BLANK), None
    # Only files can have been saved twice.
    landmarks = landmarks_of(image) if isinstance(reader, FolderReader) else None
    key = origin = _pixels_key(image)
    if reader.binarise:
        image = binarised(image)
        key = _pixels_key(image)
    height, width = image.shape
    return image.tobytes(), Decoded(height, width, key, origin), landmarks


def _examine(
    pool: Executor, reader: Reader, samples: Sequence[Sample], pairs: Sequence[Suspects]
) -> Iterable[bool]:
    both = ([samples[row] for row in pair.rows] for pair in pairs)
    return pool.map(partial(_are_copies, reader), pairs, both, chunksize=64)


def _are_copies(reader: Reader, pair: Suspects, samples: Sequence[Sample]) -> bool:
    """The files are decoded again, since the store may be binarised, and a dry run has none."""
    return pair.are_copies(*map(reader.image, samples))


def _pixels_key(image: Image) -> str:
    return key_of(image.shape[1], key_of_bytes(np.ascontiguousarray(image).data))


def pool_for(images: int) -> tuple[Executor, int]:
    """With how many images it may hold at once."""
    if images < WORTH_PROCESSES:
        return ThreadPoolExecutor(cpu_count()), 128
    workers = min(cpu_count(), MOST_PROCESSES)
    return ProcessPoolExecutor(workers, initializer=_end_with, initargs=[os.getpid()]), 2048


def _end_with(parent: int) -> None:
    """After `kill -9`, a worker would wait for ever to hand over its images."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
