"""The image stages that count handcrafted features."""

from collections.abc import Sequence

from writerid_bench.features.histograms import count_features
from writerid_bench.methods.base import Stage


def feature_stages(names: Sequence[str]) -> list[Stage]:
    """Return an image stage for each named feature, so that methods share its cached counts."""
    return [Stage(count_features, {"names": (name,)}) for name in names]
