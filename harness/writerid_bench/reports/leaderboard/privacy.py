"""Keeping paths out of the parameters that the leaderboard publishes."""

import re
from collections.abc import Sequence
from typing import Any

from writerid_bench.workspace.records import ConfigurationRecord

WITHHELD = "WITHHELD"
PATH = re.compile(
    r"^(~|\.{1,2}/|\$\{)|(^|:)/|\\|/.*/|/$"
    r"|\.(pth?|ckpt|bin|safetensors|onnx|h5|np[yz]|pkl|joblib|json|ya?ml|[ct]sv|txt|parquet)$",
    re.IGNORECASE,
)
"""Text that is a path or a URL. A name on the model hub, such as `timm/resnet18.a1`, is neither."""


def without_paths(value: Any) -> Any:
    """Return a parameter's value, or a mapping of them, with WITHHELD in place of each path."""
    if isinstance(value, dict):
        return {without_paths(key): without_paths(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(without_paths, value))
    return WITHHELD if isinstance(value, str) and PATH.search(value) else value


def without_text(value: Any, but: Sequence[Any]) -> Any:
    """Return a value or a search space, with WITHHELD in place of each text that `but` lacks."""
    if isinstance(value, dict):
        return {key: without_text(each, but) for key, each in value.items()}
    if isinstance(value, list):
        return [without_text(each, but) for each in value]
    return WITHHELD if isinstance(value, str) and value not in but else value


def public_label(configuration: ConfigurationRecord) -> str:
    """Return a configuration's label, with WITHHELD for each parameter that holds a path."""
    label, params = configuration.label, configuration.params
    for name, value in params.items():
        if without_paths(value) != value:
            # A path may hold spaces, so the value runs up to the next parameter's name.
            following = "|".join(map(re.escape, params))
            pattern = rf"(?s)(?<!\S)({re.escape(name)})=.*?(?= (?:{following})=|\Z)"
            label = re.sub(pattern, rf"\1={WITHHELD}", label)
    return label
