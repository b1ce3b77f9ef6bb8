"""The arrays that cross module borders, with their shapes."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""(height, width) grey levels: dark ink on light paper."""

Mask = NDArray[np.bool_]

Indices = NDArray[np.int64]
"""(samples,) row numbers, writer numbers or ranks."""

Matrix = NDArray[np.floating[Any]]
"""(rows, columns); a row per sample unless stated."""

Arrays = Mapping[str, NDArray[Any]]
"""Named numeric arrays: all that a fitted model or a shared stage may consist of."""


def checked_arrays(given: object, origin: str, rows: int | None = None) -> Arrays:
    """What a method has returned, as plain arrays that safetensors can store.

    A mistake is raised here, in the worker, so that it fails its own trial and no other.
    """
    if not isinstance(given, Mapping):
        raise TypeError(f"{origin} must give a dict of NumPy arrays, not {type(given).__name__}")
    arrays = {}
    for name, value in given.items():
        if not (isinstance(name, str) and name.isprintable()) or name == "__metadata__":
            raise ValueError(f"{origin} cannot name an array {name!r}; use ordinary text")
        refusal = f"{origin} must give numeric arrays by name, and {name!r} is not one"
        try:
            array = np.asarray(value)
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise TypeError(f"{refusal}: {cause}") from error
        if array.dtype.kind not in "biuf" or array.itemsize > 8:
            held = f"an array of {array.dtype}" if array.ndim else type(value).__name__
            raise TypeError(f"{refusal} of integers or floats of up to 64 bits, but {held}")
        if rows is not None and array.shape[:1] != (rows,):
            raise ValueError(f"{origin} gave {name!r} the shape {array.shape} for {rows} images")
        # A subclass of str, such as the user's own enum, could not be unpickled by the driver.
        arrays[str.__str__(name)] = array
    return arrays


def prefixed(**groups: Arrays) -> Arrays:
    """Several sets of arrays as one. `nested` takes each out again."""
    return {f"{group}/{name}": each[name] for group, each in groups.items() for name in each}


def nested(arrays: Arrays, group: str) -> Arrays:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def rows_by(groups: Indices) -> list[Indices]:
    """The rows of each group, from group 0 up."""
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])


def sums_by(groups: Indices, rows: Matrix) -> Matrix:
    """(groups, columns)."""
    return np.stack([rows[own].sum(axis=0) for own in rows_by(groups)])


def standardise_rows(rows: Matrix) -> Matrix:
    """Each row with a mean of 0 and, unless it is constant, a deviation of 1."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / centred.std(axis=1, keepdims=True).clip(1e-12))


def l2_normalise(rows: Matrix) -> Matrix:
    """Each of length 1, unless it is all zeros."""
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12))


def batch_slices(length: int, step: int) -> list[slice]:
    """So many rows at a time."""
    return [slice(start, start + step) for start in range(0, length, step)]


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(length * each // count for each in range(count + 1))]


def evenly_spaced_rows(length: int, most: int) -> Indices:
    """All the rows, or else so many, evenly spaced from the first to the last."""
    return np.linspace(0, length - 1, min(most, length)).astype(np.int64)
