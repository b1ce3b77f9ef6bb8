"""The array types that modules exchange, with their shapes, and small operations on them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""(height, width) grey levels: dark ink on light paper."""

Mask = NDArray[np.bool_]
"""A boolean array that selects pixels or rows."""

Indices = NDArray[np.int64]
"""(samples,) row numbers, writer numbers or ranks."""

Matrix = NDArray[np.floating[Any]]
"""(rows, columns); a row per sample unless stated."""

Arrays = Mapping[str, NDArray[Any]]
"""Numeric arrays by name, which is the form of every fitted model and every stage's output."""


def checked_arrays(given: object, origin: str, rows: int | None = None) -> Arrays:
    """Return a method's output as plain arrays that safetensors can store, or raise an error.

    `origin` names the output in the error, and `rows` is the length that each array must have. This
    runs in the worker, so that a mistake fails its own trial and no other.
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
    """Merge several dicts of arrays into one, with keys `group/name`. `nested` undoes it."""
    return {f"{group}/{name}": each[name] for group, each in groups.items() for name in each}


def nested(arrays: Arrays, group: str) -> Arrays:
    """Return the arrays that `prefixed` stored under `group`, with their original names."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def rows_by(groups: Indices) -> list[Indices]:
    """Return the row numbers of each group from group 0 up, given each row's group number."""
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])


def sums_by(groups: Indices, rows: Matrix) -> Matrix:
    """Return the sum of the rows in each group, as (groups, columns)."""
    return np.stack([rows[own].sum(axis=0) for own in rows_by(groups)])


def standardise_rows(rows: Matrix) -> Matrix:
    """Return each row scaled to a mean of 0 and, unless it is constant, a deviation of 1."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / centred.std(axis=1, keepdims=True).clip(1e-12))


def l2_normalise(rows: Matrix) -> Matrix:
    """Return each row scaled to a Euclidean length of 1. A row of zeros stays as it is."""
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-12))


def batch_slices(length: int, step: int) -> list[slice]:
    """Return slices that cover `length` rows in batches of `step`. The last may be shorter."""
    return [slice(start, start + step) for start in range(0, length, step)]


def even_slices(length: int, count: int) -> list[slice]:
    """Return `count` slices that cover `length` rows and differ in size by at most one."""
    return [slice(*ends) for ends in pairwise(length * each // count for each in range(count + 1))]


def evenly_spaced_rows(length: int, most: int) -> Indices:
    """Return up to `most` of `length` row numbers, evenly spaced from the first to the last."""
    return np.linspace(0, length - 1, min(most, length)).astype(np.int64)
