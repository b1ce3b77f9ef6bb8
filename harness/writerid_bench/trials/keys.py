"""Configurations and trials, and the keys that name their fits and results by content.

A trial's key covers all that can change its fit. A result's id adds the test warp and the scoring
code, so a change to either is answered from the stored fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method
from writerid_bench.nn import weights
from writerid_bench.source import is_ours, own_source
from writerid_bench.stored import Frozen
from writerid_bench.trials.code_key import code_key, key_without_messages

# These are named as text because their modules import this one.
STAGE_RUNNER = "writerid_bench.trials.tasks.STAGE_CODE"
FIT_RUNNER = "writerid_bench.trials.tasks.FIT_CODE"
RANKING = "writerid_bench.trials.ranking"
CONDITION = "writerid_bench.imaging.conditions.Condition"
SCORING = (RANKING, "writerid_bench.workspace.results.SampleTable", CONDITION)


class Code(Frozen):
    """The identity of the code that fits a method or computes a stage. Every result stores one."""

    modules: list[str]
    """The definitions or whole modules of this package that the method or stage starts from."""
    runner: str = ""
    """The definition that names the harness's code for running the method or stage."""
    own: str | None = None
    """The key of a user's own source, or None for built-in code."""
    own_without_messages: str | None = None
    """The key of the same source less its error messages."""
    key: str
    """The key of all the code that can change the fit or the stage's output."""
    scoring: str | None = None
    """The key of the scoring code. Version 0.1.0 recorded none."""

    @classmethod
    def of(
        cls, module: str, runner: str, definition: str | None = None, method: str | None = None
    ) -> "Code":
        """Identify a module's code, or one definition's in it, together with the code that runs it.

        For a stage, `method` is its method's module: two users may each have a `helpers`.
        """
        if is_ours(module):
            modules, own = [f"{module}.{definition}" if definition else module], None
        else:
            helper = method and module != method and module in own_source(method).files
            own = own_source(method).used_by(module) if method and helper else own_source(module)
            modules = own.imported
        computing = key_without_messages(own) if own else None
        return cls(
            modules=modules,
            runner=runner,
            own=own.key if own else None,
            own_without_messages=computing,
            key=_fit_code_key(modules, runner, computing),
            scoring=scoring_key(),
        )

    @property
    def fits_as_installed(self) -> bool:
        """Whether the installed package would fit the same way. A user's files are not checked."""
        return self.key == _fit_code_key(self.modules, self.runner, self.own_without_messages)

    @property
    def is_current(self) -> bool:
        """Whether the installed package would both fit and score the same way."""
        return self.fits_as_installed and self.scoring == scoring_key()

    def has_source_of(self, method: Method) -> bool:
        """Return whether a method has this user's source, messages aside, or both are built in."""
        now = code_of(method)
        if self.own_without_messages:
            return self.own_without_messages == now.own_without_messages
        return self.own == now.own


def _fit_code_key(modules: list[str], runner: str, own: str | None) -> str:
    # Ranking is scoring where the harness calls it, but part of the fit where a method does.
    return key_of(code_key(*modules), code_key(runner, without=RANKING), own)


def scoring_key() -> str:
    """Return the key of the code that turns a model's outputs into a stored result."""
    return code_key(*SCORING)


def code_of(method: Method) -> Code:
    """Identify all the code that fits a method."""
    return Code.of(type(method).__module__, FIT_RUNNER, type(method).__qualname__)


@dataclass(frozen=True)
class Configuration:
    """A method with every parameter fixed, as one entry of a sweep asks for it."""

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
        """The method's parameters as JSON values."""
        return self.method.model_dump(mode="json")

    @cached_property
    def code(self) -> Code:
        """The identity of the code that fits the method."""
        return code_of(self.method)

    @cached_property
    def key(self) -> str:
        """The key of the method, its parameters, its code and the weights that it starts from."""
        files = {name: weights.content_key(path) for name, path in self.files.items()}
        kind = self.method.name, type(self.method).__qualname__
        return key_of(kind, self.params, self.code.key, files, self.source)


@dataclass(frozen=True)
class Trial:
    """One configuration, fitted on one fold with one seed."""

    key: str
    """The key of the trial's fit, checkpoints and failure."""
    configuration: Configuration
    fold: int
    seed: int
    holds_words: bool = True
    """Whether the samples are single words. That sets the results' length bins, but not the fit."""

    def __str__(self) -> str:
        named = f"{self.configuration.entry} {self.configuration.label}".rstrip()
        return f"{named}, fold {self.fold}, seed {self.seed}"

    def result_id(self, warp: Warp) -> str:
        """Return the id of this trial's result under a test warp and the current scoring code."""
        return key_of(self.key, self.configuration.code.scoring, self.holds_words, warp)


def label_of(method: Method, varied: list[str]) -> str:
    """Return the values of a method's varied parameters as a label, such as `C=3 topics=10`."""
    return " ".join(f"{name}={_shown(getattr(method, name))}" for name in varied)


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_shown, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
