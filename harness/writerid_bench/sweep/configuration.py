"""A method with every parameter fixed, and its trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from writerid_bench.evaluation.trial import TrialRun
from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.methods import weights
from writerid_bench.methods.base import Method
from writerid_bench.results.provenance import Code


@dataclass(frozen=True)
class Configuration:
    method: Method
    entry: str
    label: str
    """The values that tell it from the entry's other configurations."""
    files: Mapping[str, Path]
    """Its pretrained files. Only a dry run leaves out those that are not cached."""
    source: str | None
    """The key of the trial whose model it starts from."""

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.method.model_dump(mode="json")

    @cached_property
    def code(self) -> Code:
        return code_of(self.method)

    @cached_property
    def key(self) -> str:
        files = {name: weights.content_key(path) for name, path in self.files.items()}
        kind = self.method.name, type(self.method).__qualname__
        return key_of(kind, self.params, self.code.key, files, self.source)


@dataclass(frozen=True)
class Trial:
    key: str
    configuration: Configuration
    fold: int
    seed: int

    def __str__(self) -> str:
        named = f"{self.configuration.entry} {self.configuration.label}".rstrip()
        return f"{named}, fold {self.fold}, seed {self.seed}"

    def result_id(self, warp: Warp) -> str:
        return key_of(self.key, warp)


def code_of(method: Method) -> Code:
    """All that computes its results."""
    return Code.of(type(method).__module__, TrialRun.__module__)


def label_of(method: Method, varied: list[str]) -> str:
    return " ".join(f"{name}={_shown(getattr(method, name))}" for name in varied)


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_shown, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
