"""Configurations and trials, and the keys that name their results by content."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method
from writerid_bench.nn import weights
from writerid_bench.source import is_ours, own_source, source_key
from writerid_bench.stored import Frozen
from writerid_bench.trials.runner import TrialRunner


class Code(Frozen):
    modules: list[str]
    """Those of this package."""
    own: str | None = None
    """The key of a user's own source."""
    key: str

    @classmethod
    def of(cls, module: str, runner: str, method: str | None = None) -> "Code":
        """The code of a method's or stage's module, and of the module that runs it.

        For a stage, `method` is its method's module: two users may each have a `helpers`.
        """
        if is_ours(module):
            own = None
        elif method and module != method and module in own_source(method).files:
            own = own_source(method).used_by(module)
        else:
            own = own_source(module)
        modules = [*(own.imported if own else [module]), runner]
        own_key = own.key if own else None
        return cls(modules=modules, own=own_key, key=_key(modules, own_key))

    @property
    def is_current(self) -> bool:
        """As far as this package goes."""
        return self.key == _key(self.modules, self.own)


def _key(modules: list[str], own: str | None) -> str:
    return key_of(source_key(*modules), own) if own else source_key(*modules)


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
    return Code.of(type(method).__module__, TrialRunner.__module__)


def label_of(method: Method, varied: list[str]) -> str:
    return " ".join(f"{name}={_shown(getattr(method, name))}" for name in varied)


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_shown, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
