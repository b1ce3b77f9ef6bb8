"""Data for nodes that share no disk. Ray's object store brings each piece to a node once."""

import sys
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import ray
from numpy.typing import NDArray
from ray import cloudpickle

from writerid_bench.data.images import ImageStore
from writerid_bench.files import written_by_rename
from writerid_bench.methods.base import Method
from writerid_bench.methods.weights import content_key
from writerid_bench.source import is_ours, own_source

Reference: TypeAlias = "ray.ObjectRef[Any]"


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
class ShippedMethod:
    """A user's class takes milliseconds to pickle, so it travels once and not with each trial."""

    kind: Reference
    state: dict[str, Any]

    def unpacked(self) -> Method:
        method = object.__new__(_fetched(self.kind))
        method.__setstate__(self.state)
        return method


def ship_kind(kind: type[Method]) -> Reference:
    """A user's own code travels by value, so that no node needs a copy."""
    for name in () if is_ours(kind.__module__) else own_source(kind.__module__).modules:
        if name in sys.modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
    return ray.put(kind)


@lru_cache(maxsize=16)
def _fetched(reference: Reference) -> type[Method]:
    kind: type[Method] = ray.get(reference)
    return kind


def local_path(file: Path | ShippedFile) -> Path:
    return file if isinstance(file, Path) else _unpacked(file)


def _unpacked(file: ShippedFile) -> Path:
    """Libraries load weights by path. Ray's own folder is where its users expect leftovers."""
    path = Path(ray.get_runtime_context().get_temp_dir(), "weights", file.name)
    if not path.is_file():
        with written_by_rename(path) as scratch:
            ray.get(file.reference).tofile(scratch)
    return path
