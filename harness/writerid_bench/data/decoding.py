"""Decoding a dataset's images in parallel, and caching their pixels on disk."""

import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import TypeAdapter, ValidationError

from writerid_bench.arrays import Image, batch_slices
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.resolution import NO_DPI, Dpi
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.near_copies import CandidatePair, near_copy_groups
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Sample
from writerid_bench.files import atomic_write
from writerid_bench.imaging.ink import binarised, is_blank
from writerid_bench.imaging.matching import Landmarks
from writerid_bench.keys import key_of, key_of_bytes
from writerid_bench.source import source_key

BLANK = "blank image"

MIN_IMAGES_FOR_PROCESSES = 8_000
"""Datasets this large have small images, whose time goes to Python, which threads cannot share."""
MAX_PROCESSES = 16


@dataclass(frozen=True)
class Decoded:
    """The outcome of decoding one image: its size and hashes, or why it is unusable."""

    height: int = 0
    width: int = 0
    key: str = ""
    """A hash of the stored pixels, whatever file they came from."""
    origin: str = ""
    """A hash of the pixels before any outlines or binarising."""
    dpi: Dpi | None = None
    outlined: bool = False
    """Whether an ALTO or PAGE file has removed all but the text lines."""
    problem: str | None = None
    group: int | None = None
    """A number that the image shares with its near-copies."""

    @property
    def copy_group(self) -> int | str:
        """A value that the image shares with its copies and near-copies, and with no other."""
        return self.origin if self.group is None else self.group


_INDEX = TypeAdapter(list[Decoded])


def decode(
    reader: Reader, samples: Sequence[Sample], folder: Path, *, keep: bool = True
) -> tuple[ImageStore, list[Decoded]]:
    """Return a store of the samples' images, and the outcome of decoding each.

    Both come from the cache in `folder` if they are there, and are written to it if `keep` is set.
    """
    code = source_key(__name__, *reader.modules)
    key = key_of(code, reader.binarise, [(s.name, reader.signature(s)) for s in samples])
    pixels, index = folder / f"{key}.pixels", folder / f"{key}.json"

    if (decoded := _cached(pixels, index)) is None:
        target = atomic_write(pixels) if keep else nullcontext(Path(os.devnull))
        with target as scratch, scratch.open("wb") as sink:
            decoded = _decode_into(sink, reader, samples)
        if keep:
            with atomic_write(index) as scratch:
                scratch.write_bytes(_INDEX.dump_json(decoded))

    shapes = np.array([(image.height, image.width) for image in decoded], np.int64).reshape(-1, 2)
    sizes = shapes.prod(axis=1)
    dpi = np.array([image.dpi or NO_DPI for image in decoded]).reshape(-1, 2)
    return ImageStore(pixels, np.column_stack([sizes.cumsum() - sizes, shapes]), dpi=dpi), decoded


def _cached(pixels: Path, index: Path) -> list[Decoded] | None:
    with suppress(FileNotFoundError, ValidationError):
        decoded = _INDEX.validate_json(index.read_bytes())
        if pixels.stat().st_size == sum(image.height * image.width for image in decoded):
            return decoded
    return None


def _decode_into(sink: BinaryIO, reader: Reader, samples: Sequence[Sample]) -> list[Decoded]:
    pool, batch_size = _pool_for(len(samples))
    decoded, decode_one = [], partial(_decode_one, reader)
    distinct: dict[str, tuple[Sample, Landmarks]] = {}
    with _opencv_on_one_thread(), pool:
        for rows in batch_slices(len(samples), batch_size):
            done = pool.map(decode_one, samples[rows], chunksize=64)
            for sample, (content, image, landmarks) in zip(samples[rows], done, strict=True):
                sink.write(content)
                decoded.append(image)
                if landmarks:
                    distinct.setdefault(image.origin, (sample, landmarks))
        if not distinct:
            return decoded
        searched, landmarks_of_each = zip(*distinct.values(), strict=True)

        def examine(pairs: Sequence[CandidatePair]) -> Iterable[bool]:
            both = ([searched[row] for row in pair.rows] for pair in pairs)
            return pool.map(partial(_are_copies, reader), pairs, both, chunksize=64)

        found = near_copy_groups([each.name for each in searched], landmarks_of_each, examine)
    groups = dict(zip(distinct, found.tolist(), strict=True))
    return [replace(image, group=groups.get(image.origin)) for image in decoded]


@contextmanager
def _opencv_on_one_thread() -> Iterator[None]:
    """The pool already fills every core, so OpenCV's own threads would only compete with it."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)


def _decode_one(reader: Reader, sample: Sample) -> tuple[bytes, Decoded, Landmarks | None]:
    try:
        scan = reader.scan(sample)
        image = reader.outlined(sample, whole := scan.image)
    except UnusableImage as error:
        return b"", Decoded(problem=str(error)), None
    if is_blank(image):
        return b"", Decoded(problem=BLANK), None
    # Generated images have no near-copies, so only files get landmarks.
    landmarks = None
    if reader.reads_files:
        # Importing numba would slow the commands that find the images cached.
        from writerid_bench.imaging.landmarks import landmarks_of

        landmarks = landmarks_of(whole)
    outlined, origin = image is not whole, _pixels_key(whole)
    if reader.binarise:
        image = binarised(image)
    key = origin if image is whole else _pixels_key(image)
    height, width = image.shape
    dpi = None if math.isnan(scan.dpi[0]) else scan.dpi
    return image.tobytes(), Decoded(height, width, key, origin, dpi, outlined), landmarks


def _are_copies(reader: Reader, pair: CandidatePair, samples: Sequence[Sample]) -> bool:
    """Decode a pair again to compare it, as the store may be altered, and a dry run has none."""
    return pair.are_copies(*map(reader.image, samples))


def _pixels_key(image: Image) -> str:
    return key_of(image.shape[1], key_of_bytes(np.ascontiguousarray(image).data))


def _pool_for(images: int) -> tuple[Executor, int]:
    """Return a thread or process pool for this many images, and the batch size to give it."""
    if images < MIN_IMAGES_FOR_PROCESSES:
        return ThreadPoolExecutor(cpu_count()), 128
    workers = min(cpu_count(), MAX_PROCESSES)
    return ProcessPoolExecutor(workers, initializer=_exit_with_parent, initargs=[os.getpid()]), 2048


def _exit_with_parent(parent: int) -> None:
    """End this worker when its parent dies, since it would wait for ever after a `kill -9`."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
