"""Handcrafted histograms of a sample: contour angles, directions, hinges and run lengths."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator

from writerid_bench.arrays import Arrays, Image, Indices, Matrix
from writerid_bench.imaging.contours import Tracing, count_legs, overlaps, runs, trace

MASKS = (3, 4, 5)

DIRECTION_STEPS = 10
DIRECTION_BINS = 36

HINGE_STEPS = 10
HINGE_BINS = 40
UNORDERED_PAIRS = ~np.tri(HINGE_BINS, dtype=bool)

LONGEST_RUN = 60


def _periphery(mask: int) -> list[tuple[int, int]]:
    """Return the offsets (right, up) of a mask's upper edge, anticlockwise from the right."""
    reach = mask - 1
    return [
        *((reach, up) for up in range(reach)),
        *((right, reach) for right in range(reach, -reach, -1)),
        *((-reach, up) for up in range(reach, 0, -1)),
    ]


RIGHT, UP = np.array([offset for mask in MASKS for offset in _periphery(mask)]).T


def contour_angles(tracing: Tracing) -> Indices:
    """Return the 36 contour angle counts of Bhardwaj et al., for three masks of 8, 12 and 16.

    Each bin counts the contour pixels that have another at one position on a mask's edge.
    """
    # The shifts are made positive, so that each pair is counted from its earlier pixel.
    return overlaps(tracing.outlined, np.abs(UP * tracing.stride - RIGHT))


def contour_direction(tracing: Tracing) -> Indices:
    """Return a histogram of contour directions, in which opposite directions share a bin."""
    counts = count_legs(tracing, DIRECTION_STEPS, 2 * DIRECTION_BINS, 1)
    return counts[:DIRECTION_BINS, 0] + counts[DIRECTION_BINS:, 0]


def hinge(tracing: Tracing) -> Indices:
    """Return the hinge histogram, which counts the pairs of directions at contour points."""
    ordered = count_legs(tracing, HINGE_STEPS, HINGE_BINS, HINGE_BINS)
    return np.asarray((ordered + ordered.T)[UNORDERED_PAIRS])


def run_length(tracing: Tracing) -> Indices:
    """Return histograms of horizontal, then vertical, ink runs of 1 to 60 or more pixels."""
    return np.concatenate([runs(tracing.inked, step, LONGEST_RUN) for step in (1, tracing.stride)])


FEATURES: dict[str, Callable[[Tracing], Indices]] = {
    "angles": contour_angles,
    "hinge": hinge,
    "direction": contour_direction,
    "run_length": run_length,
}

FeatureNames = Annotated[
    tuple[Literal["angles", "hinge", "direction", "run_length"], ...],
    AfterValidator(lambda names: tuple(name for name in FEATURES if name in names)),
]
"""A set of feature names, so that neither order nor repeats make another configuration."""


def count_features(images: Iterable[Image], names: Sequence[str]) -> Arrays:
    """Return each named feature's counts as (images, bins), tracing each image only once."""
    counts: dict[str, list[Indices]] = {name: [] for name in names}
    for tracing in map(trace, images):
        for name, rows in counts.items():
            rows.append(FEATURES[name](tracing))
    return {name: np.array(rows, np.float32) for name, rows in counts.items()}


def root_frequencies(counts: Arrays, names: Sequence[str]) -> Matrix:
    """Return the named histograms side by side, as the square roots of their frequencies.

    The Euclidean distance between such rows is the Hellinger distance between the histograms.
    """
    return np.hstack(
        [np.sqrt(counts[name] / counts[name].sum(axis=1, keepdims=True).clip(1)) for name in names]
    )
