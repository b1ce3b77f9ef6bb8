"""The image stages that count handcrafted features."""

from collections.abc import Iterable, Sequence

from writerid_bench.arrays import Arrays, Image, prefixed
from writerid_bench.features.histograms import count_features
from writerid_bench.imaging.normalisation import Normalising
from writerid_bench.methods.base import Stage

NORMALISED = "normalised"
"""The prefix of counts from normalised images, which one method may hold beside the raw ones."""


def feature_stages(names: Sequence[str], *, normalised: Normalising = False) -> list[Stage]:
    """Return an image stage for each named feature, so that methods share its cached counts."""
    count = _count_normalised if normalised else count_features
    return [Stage(count, {"names": (name,)}, normalise=normalised) for name in names]


def _count_normalised(images: Iterable[Image], names: Sequence[str]) -> Arrays:
    return prefixed(**{NORMALISED: count_features(images, names)})
