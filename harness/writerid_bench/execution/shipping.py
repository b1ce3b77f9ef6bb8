"""Data for nodes that share no disk. Ray's object store brings each piece to a node once."""

import io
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
type StandIns = tuple[Reference | ShippedFile, ...]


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

    def local_path(self) -> Path:
        """Write the file to Ray's temporary folder, once on each node, and return its path."""
        path = Path(ray.get_runtime_context().get_temp_dir(), "weights", self.name)
        if not path.is_file():
            with atomic_write(path) as scratch:
                ray.get(self.reference).tofile(scratch)
        return path


@dataclass(frozen=True)
class Packed[Content]:
    """Work for a worker, with the snapshot of the user's source that it needs.

    Ray would unpickle it before the work starts, and take a failed import for a lost worker.
    Anywhere in the content, a Ray reference stands for its value and a `ShippedFile` for its path.
    """

    pickled: bytes | Exception
    """The error, if it cannot be pickled. It is raised in the worker, to fail only its trial."""
    importer: "Reference | None"
    stand_ins: StandIns
    """They stay outside the pickle, where Ray can count them and free what they refer to."""

    @classmethod
    def of(cls, content: Content, module: str, importer: "Reference | None") -> "Packed[Content]":
        """Pickle the content, given its method's module and that module's importer."""
        pickler = _Pickler(file := io.BytesIO())  # type: ignore[no-untyped-call]
        with importers[module].active() if importer else nullcontext():
            try:
                pickler.dump(content)  # type: ignore[no-untyped-call]
            except Exception as error:
                return cls(TypeError(f"the method cannot be sent to workers: {error}"), None, ())
        return cls(file.getvalue(), importer, pickler.stand_ins)

    @contextmanager
    def unpacked(self) -> Iterator[Content]:
        """Give the content. Within the block, the user's imports use the snapshot."""
        if isinstance(self.pickled, Exception):
            raise self.pickled
        unpickler = _Unpickler(io.BytesIO(self.pickled))
        unpickler.stand_ins = self.stand_ins
        with _fetched(self.importer).active() if self.importer else nullcontext():
            # This imports only what the content needs, so a stage that several methods share
            # does not fail with one of them.
            yield unpickler.load()


class _Pickler(ray.cloudpickle.CloudPickler):
    stand_ins: StandIns = ()

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, (ray.ObjectRef, ShippedFile)):
            return None
        self.stand_ins += (value,)
        return len(self.stand_ins) - 1


class _Unpickler(pickle.Unpickler):
    stand_ins: StandIns

    def persistent_load(self, number: int) -> object:
        stand_in = self.stand_ins[number]
        return stand_in.local_path() if isinstance(stand_in, ShippedFile) else ray.get(stand_in)


@cache
def _fetched(reference: Reference) -> Importer:
    importer: Importer = ray.get(reference)
    return importer
