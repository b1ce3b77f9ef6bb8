"""Hyperparameter search spaces: the grids and distributions among an entry's parameters."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import Any

from pydantic import ValidationError

from writerid_bench.errors import misspelt
from writerid_bench.keys import seed_of
from writerid_bench.settings import BadSetting

KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a value in nested settings."""
Quantiles = dict[KeyPath, float]
"""A draw, which is one random choice of hyperparameters: a quantile for each distribution."""

LISTS = ("grid", "choice")
RANGES = ("uniform", "loguniform", "randint")
KINDS = (*LISTS, *RANGES)


@dataclass(frozen=True)
class SearchDimension:
    """One searched parameter, such as `C: {loguniform: [0.1, 100]}`."""

    key_path: KeyPath
    kind: str
    values: list[Any]
    """The listed values of a grid or choice, or the two bounds of a range."""

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise BadSetting(f"{self.kind} needs {problem}", *self.key_path)

    def _problem(self) -> str | None:
        if not isinstance(self.values, list) or not self.values:
            return f"a list, such as {{{self.kind}: [1, 10]}}"
        if self.kind in LISTS:
            return None
        types = (int,) if self.kind == "randint" else (int, float)
        if len(self.values) != 2 or not all(type(value) in types for value in self.values):
            return f"two {'whole ' * (self.kind == 'randint')}numbers: [low, high]"
        if not -math.inf < self.values[0] < self.values[1] < math.inf:
            return "finite bounds, with low below high"
        return "bounds above 0" if self.kind == "loguniform" and self.values[0] <= 0 else None

    @property
    def steps(self) -> list[float]:
        """The quantile that selects each value of a grid or choice."""
        return [(number + 0.5) / len(self.values) for number in range(len(self.values))]

    def at(self, quantile: float) -> Any:
        """Return the parameter's value at a quantile from 0 to 1 of its list or distribution."""
        if self.kind in LISTS:
            return self.values[int(quantile * len(self.values))]
        low, high = self.values
        if self.kind == "randint":
            return min(low + int(quantile * (high - low)), high - 1)
        if self.kind == "uniform":
            value = low + quantile * (high - low)
        else:
            value = low * (high / low) ** quantile
        # Six digits read well, and hide the last-bit differences between platforms from the keys.
        return min(max(float(f"{value:.6g}"), low), high)

    def extremes(self) -> list[Any]:
        """Return every value of a grid or choice, or the lowest and highest value of a range."""
        if self.kind == "randint":
            return [self.values[0], self.values[1] - 1]
        return self.values


class SearchSpace:
    """An entry's parameters, separated into fixed values, grids and distributions.

    A point of the space is a dict with a plain value for every parameter.
    """

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.dimensions: list[SearchDimension] = []
        self._suspected_typos: dict[KeyPath, BadSetting] = {}
        """Mappings that resemble a space, and what to say if the method refuses them too."""
        self._fixed = {
            key: self._take_dimensions(value, (key,)) for key, value in parameters.items()
        }
        self.grids = [each for each in self.dimensions if each.kind == "grid"]
        self.distributions = [each for each in self.dimensions if each.kind != "grid"]
        self.varied = list(dict.fromkeys(str(each.key_path[0]) for each in self.dimensions))

    def size(self, draws: int) -> int:
        """Return how many points `points` yields for this many draws, duplicates included."""
        return self._draws(draws) * math.prod(len(each.values) for each in self.grids)

    def points(self, draws: int, seed: int) -> Iterator[dict[str, Any]]:
        """Yield every point of the grid for each of `draws` seeded draws from the distributions.

        Adding draws, grid values or dimensions never changes the earlier draws.
        """
        for number in range(self._draws(draws)):
            yield from self.points_at(self.random_draw(seed, number))

    def random_draw(self, seed: int, number: int) -> Quantiles:
        """Return the draw with this number in the sequence of random draws that `seed` gives."""
        draw = {}
        for each in self.distributions:
            quantile = seed_of(seed, number, each.key_path) / 2**32
            listed = each.kind in LISTS
            draw[each.key_path] = (
                each.steps[int(quantile * len(each.values))] if listed else quantile
            )
        return draw

    def points_at(self, draw: Quantiles) -> Iterator[dict[str, Any]]:
        """Yield every point of the grid, with the distributions fixed at the draw's quantiles."""
        drawn = {each.key_path: each.at(draw[each.key_path]) for each in self.distributions}
        key_paths = [each.key_path for each in self.grids]
        for values in product(*(each.values for each in self.grids)):
            yield self._filled(drawn | dict(zip(key_paths, values, strict=True)))

    def check(self, validate: Callable[[dict[str, Any]], object]) -> None:
        """Validate every listed value and bound, so that no mistake waits for an unlucky draw."""
        first = {each.key_path: each.at(0) for each in self.dimensions}
        try:
            validate(self._filled(first))
        except ValidationError as error:
            for key_path, typo in self._suspected_typos.items():
                if any(found["loc"][: len(key_path)] == key_path for found in error.errors()):
                    raise typo from error
            raise
        for each in self.dimensions:
            for value in each.extremes():
                validate(self._filled(first | {each.key_path: value}))

    def _draws(self, draws: int) -> int:
        return draws if self.distributions else 1

    def _filled(self, values: Mapping[KeyPath, Any]) -> dict[str, Any]:
        point = deepcopy(self._fixed)
        for (*parents, last), value in values.items():
            node: Any = point
            for parent in parents:
                node = node[parent]
            node[last] = value
        return point

    def _take_dimensions(self, value: Any, key_path: KeyPath) -> Any:
        """Move the spaces within a value to `dimensions`, and return it with None for each."""
        if not isinstance(value, dict):
            return value
        for key, inner in value.items():
            if key in KINDS and len(value) == 1:
                self.dimensions.append(SearchDimension(key_path, key, inner))
                return None
            if key in KINDS and isinstance(inner, list):
                message = f"{key} must be the only key in its braces"
                self._suspected_typos[key_path] = BadSetting(message, *key_path)
            elif len(value) == 1 and isinstance(inner, list) and (kind := misspelt(key, KINDS)):
                message = f"unknown key '{key}'. Did you mean '{kind}'?"
                self._suspected_typos[key_path] = BadSetting(message, *key_path, key)
        return {key: self._take_dimensions(inner, (*key_path, key)) for key, inner in value.items()}
