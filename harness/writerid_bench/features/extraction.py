"""Handcrafted features by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator

from writerid_bench.arrays import Arrays, Image, Indices, Matrix
from writerid_bench.features.angles import angles
from writerid_bench.features.direction import direction
from writerid_bench.features.hinge import hinge
from writerid_bench.features.run_length import run_length
from writerid_bench.imaging.contours import Tracing, trace

FEATURES: dict[str, Callable[[Tracing], Indices]] = {
    "angles": angles,
    "hinge": hinge,
    "direction": direction,
    "run_length": run_length,
}

FeatureNames = Annotated[
    tuple[Literal["angles", "hinge", "direction", "run_length"], ...],
    AfterValidator(lambda names: tuple(name for name in FEATURES if name in names)),
]
"""A set of features: neither order nor repeats make another configuration."""


def count_features(images: Iterable[Image], names: Sequence[str]) -> Arrays:
    """Each feature's (images, bins) counts, from one tracing of each image."""
    counts: dict[str, list[Indices]] = {name: [] for name in names}
    for tracing in map(trace, images):
        for name, rows in counts.items():
            rows.append(FEATURES[name](tracing))
    return {name: np.array(rows, np.float32) for name, rows in counts.items()}


def root_frequencies(counts: Arrays, names: Sequence[str]) -> Matrix:
    """The features side by side, scaled so that Euclidean distance is Hellinger distance."""
    return np.hstack(
        [np.sqrt(counts[name] / counts[name].sum(axis=1, keepdims=True).clip(1)) for name in names]
    )
