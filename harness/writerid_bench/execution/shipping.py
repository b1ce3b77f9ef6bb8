"""Data for nodes that share no disk. Ray's object store brings each piece to a node once."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import ray
import ray.cloudpickle
from numpy.typing import NDArray

from writerid_bench.data.image_store import ImageStore
from writerid_bench.files import written_by_rename
from writerid_bench.methods.importer import Importer, importers
from writerid_bench.nn.weights import content_key

type Reference = "ray.ObjectRef[Any]"


@dataclass(frozen=True)
class ShippedImages(ImageStore):
    """The pixels stay in the nodes' shared memory, and go with the run."""

    reference: Reference

    @classmethod
    def of(cls, images: ImageStore) -> "ShippedImages":
        return cls(images.file, images.boxes, ray.put(images.pixels()))

    def pixels(self) -> NDArray[np.uint8]:
        pixels: NDArray[np.uint8] = ray.get(self.reference)
        return pixels


@dataclass(frozen=True)
class ShippedFile:
    name: str
    """With a key of its content."""
    reference: Reference

    @classmethod
    def of(cls, path: Path) -> "ShippedFile":
        return cls(f"{content_key(path)}-{path.name}", ray.put(np.fromfile(path, np.uint8)))


@dataclass(frozen=True)
class Packed[Content]:
    """A method or a stage, with the snapshot of the user's source that it needs.

    Ray would unpickle it before the work starts, and take a failed import for a lost worker.
    """

    pickled: bytes | Exception
    """The error, if it cannot be pickled. It is raised in the worker, to fail only its trial."""
    importer: "Reference | None"

    @classmethod
    def of(cls, content: Content, module: str, importer: "Reference | None") -> "Packed[Content]":
        with importers[module].active() if importer else nullcontext():
            try:
                return cls(ray.cloudpickle.dumps(content), importer)
            except Exception as error:
                return cls(TypeError(f"the method cannot be sent to workers: {error}"), importer)

    @contextmanager
    def unpacked(self) -> Iterator[Content]:
        """Within the block, the user's imports are answered from the snapshot."""
        if isinstance(self.pickled, Exception):
            raise self.pickled
        importer = _fetched(self.importer) if self.importer else None
        with importer.active() if importer else nullcontext():
            # This imports only what the content needs, so a stage that several methods share
            # does not fail with one of them.
            yield pickle.loads(self.pickled)


@cache
def _fetched(reference: Reference) -> Importer:
    importer: Importer = ray.get(reference)
    return importer


def local_path(file: Path | ShippedFile) -> Path:
    return file if isinstance(file, Path) else _unpacked(file)


def _unpacked(file: ShippedFile) -> Path:
    """Libraries load weights by path. Ray's own folder is where its users expect leftovers."""
    path = Path(ray.get_runtime_context().get_temp_dir(), "weights", file.name)
    if not path.is_file():
        with written_by_rename(path) as scratch:
            ray.get(file.reference).tofile(scratch)
    return path
