"""The image stages that count handcrafted features."""

from collections.abc import Sequence

from writerid_bench.features.histograms import count_features
from writerid_bench.methods.base import Stage


def feature_stages(names: Sequence[str]) -> list[Stage]:
    """A stage for each feature, so that methods whose features overlap share those they can."""
    return [Stage(count_features, {"names": (name,)}) for name in names]
