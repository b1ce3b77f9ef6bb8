"""Search spaces: grids and distributions, anywhere among an entry's parameters."""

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
Quantiles = dict[KeyPath, float]
"""A draw: where it falls, from 0 to 1, in each of a space's distributions."""

LISTS = ("grid", "choice")
RANGES = ("uniform", "loguniform", "randint")
KINDS = (*LISTS, *RANGES)


@dataclass(frozen=True)
class SearchDimension:
    place: KeyPath
    kind: str
    values: list[Any]

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise BadSetting(f"{self.kind} needs {problem}", *self.place)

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
        """A quantile for each listed value."""
        return [(number + 0.5) / len(self.values) for number in range(len(self.values))]

    def at(self, quantile: float) -> Any:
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
        if self.kind == "randint":
            return [self.values[0], self.values[1] - 1]
        return self.values


class SearchSpace:
    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self.axes: list[SearchDimension] = []
        self._doubts: dict[KeyPath, BadSetting] = {}
        """Mappings that resemble a space, and what to say if the method refuses them too."""
        self._fixed = {key: self._take_axes(value, (key,)) for key, value in parameters.items()}
        self.grids = [axis for axis in self.axes if axis.kind == "grid"]
        self.distributions = [axis for axis in self.axes if axis.kind != "grid"]
        self.varied = list(dict.fromkeys(str(axis.place[0]) for axis in self.axes))

    def size(self, draws: int) -> int:
        """How many points there are before duplicates merge."""
        return self._draws(draws) * math.prod(len(axis.values) for axis in self.grids)

    def points(self, draws: int, seed: int) -> Iterator[dict[str, Any]]:
        """Each draw times the grid. More draws, grid values or axes leave earlier draws alone."""
        for number in range(self._draws(draws)):
            yield from self.points_at(self.random_draw(seed, number))

    def random_draw(self, seed: int, number: int) -> Quantiles:
        draw = {}
        for axis in self.distributions:
            quantile = seed_of(seed, number, axis.place) / 2**32
            listed = axis.kind in LISTS
            draw[axis.place] = axis.steps[int(quantile * len(axis.values))] if listed else quantile
        return draw

    def points_at(self, draw: Quantiles) -> Iterator[dict[str, Any]]:
        drawn = {axis.place: axis.at(draw[axis.place]) for axis in self.distributions}
        for values in product(*(axis.values for axis in self.grids)):
            places = (axis.place for axis in self.grids)
            yield self._filled(drawn | dict(zip(places, values, strict=True)))

    def check(self, validate: Callable[[dict[str, Any]], object]) -> None:
        """Try every listed value and every bound, so that no mistake waits for an unlucky draw."""
        first = {axis.place: axis.at(0) for axis in self.axes}
        try:
            validate(self._filled(first))
        except ValidationError as error:
            for place, doubt in self._doubts.items():
                if any(each["loc"][: len(place)] == place for each in error.errors()):
                    raise doubt from error
            raise
        for axis in self.axes:
            for value in axis.extremes():
                validate(self._filled(first | {axis.place: value}))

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

    def _take_axes(self, value: Any, place: KeyPath) -> Any:
        """Moves the spaces within a value to `axes`, and returns it with None in their places."""
        if not isinstance(value, dict):
            return value
        for key, inner in value.items():
            if key in KINDS and len(value) == 1:
                self.axes.append(SearchDimension(place, key, inner))
                return None
            if key in KINDS and isinstance(inner, list):
                self._doubts[place] = BadSetting(
                    f"{key} must be the only key in its braces", *place
                )
            elif len(value) == 1 and isinstance(inner, list) and (kind := misspelt(key, KINDS)):
                message = f"unknown key '{key}'. Did you mean '{kind}'?"
                self._doubts[place] = BadSetting(message, *place, key)
        return {key: self._take_axes(inner, (*place, key)) for key, inner in value.items()}
