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
from writerid_bench.files import atomic_write
from writerid_bench.methods.importer import Importer, importers
from writerid_bench.nn.weights import content_key

type Reference = "ray.ObjectRef[Any]"


@dataclass(frozen=True)
class ShippedImages(ImageStore):
    """An image store whose pixels lie in Ray's object store, and so on no node's disk."""

    reference: Reference

    @classmethod
    def of(cls, images: ImageStore) -> "ShippedImages":
        """Put the pixels of an image store in Ray's object store."""
        return cls(**vars(images), reference=ray.put(images.pixels()))

    def pixels(self) -> NDArray[np.uint8]:
        """Return the pixels of all the images, from this node's shared memory."""
        pixels: NDArray[np.uint8] = ray.get(self.reference)
        return pixels


@dataclass(frozen=True)
class ShippedFile:
    """A file of pretrained weights in Ray's object store."""

    name: str
    """The file's name, after a key of its content."""
    reference: Reference

    @classmethod
    def of(cls, path: Path) -> "ShippedFile":
        """Put a file's bytes in Ray's object store."""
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
        """Pickle a method or stage, given its method's module and that module's importer."""
        with importers[module].active() if importer else nullcontext():
            try:
                return cls(ray.cloudpickle.dumps(content), importer)
            except Exception as error:
                return cls(TypeError(f"the method cannot be sent to workers: {error}"), importer)

    @contextmanager
    def unpacked(self) -> Iterator[Content]:
        """Give the method or stage. Within the block, the user's imports use the snapshot."""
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
    """Return a file's path on this node. A shipped file is written to Ray's temporary folder."""
    if isinstance(file, Path):
        return file
    path = Path(ray.get_runtime_context().get_temp_dir(), "weights", file.name)
    if not path.is_file():
        with atomic_write(path) as scratch:
            ray.get(file.reference).tofile(scratch)
    return path
