"""Test conditions: captures that are applied to the test images wherever a test warp can be."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from writerid_bench.arrays import Image
from writerid_bench.imaging.captures import NAMED_CAPTURES, STANDARD_CAPTURES, Capture
from writerid_bench.imaging.warp import NO_WARP, Warp, by_strength

STANDARD = "standard"
"""The name of the standard conditions as a set, and of the mean over them."""


class Condition(Warp):
    """Another capture of the test images, as a test warp whose own alpha is 0."""

    capture: Capture

    def __str__(self) -> str:
        names = (name for name, each in NAMED_CAPTURES.items() if each == self.capture)
        return next(names, None) or self.settings

    @property
    def settings(self) -> str:
        """The capture's settings that differ from the defaults, such as `blur=1,jpeg=30`."""
        changed = _changed_settings(self)
        return ",".join(f"{key}={str(value).lower().removesuffix('.0')}" for key, value in changed)

    def apply(self, image: Image) -> Image:
        """Return the image as the capture would give it."""
        return self.capture.apply(image)

    def dpi(self, dpi: NDArray[Any]) -> NDArray[Any]:
        """Return the resolution tags that the captured file would have."""
        return self.capture.dpi(dpi)


WarpOrCondition = Condition | Warp
"""The type of a stored test warp. A field of the type `Warp` would drop a condition's capture."""

NAMED_CONDITIONS = {name: Condition(capture=each) for name, each in NAMED_CAPTURES.items()}
STANDARD_CONDITIONS = [NAMED_CONDITIONS[name] for name in STANDARD_CAPTURES]


def conditions_of(given: str | Capture) -> list[Warp]:
    """Return the conditions that a name, `standard` or a capture stands for.

    A capture that changes nothing is no warp, and shares its results.
    """
    if isinstance(given, str):
        return [*STANDARD_CONDITIONS] if given == STANDARD else [NAMED_CONDITIONS[given]]
    return [NO_WARP if given == Capture() else Condition(capture=given)]


def warp_and_condition(warp: Warp) -> tuple[Warp, str | None]:
    """Return a test warp as users see it: the elastic warp, and the condition's name or None."""
    return (NO_WARP, str(warp)) if isinstance(warp, Condition) else (warp, None)


def warps_among(warps: Iterable[Warp]) -> list[Warp]:
    """Return the test warps that are not conditions, each once, from weakest to strongest."""
    return sorted({each for each in warps if not isinstance(each, Condition)}, key=by_strength)


def conditions_among(warps: Iterable[Warp]) -> list[Condition]:
    """Return the test warps that are conditions, each once: standard, then named, then others."""
    found = {each for each in warps if isinstance(each, Condition)}
    named = [each for each in (*STANDARD_CONDITIONS, *NAMED_CONDITIONS.values()) if each in found]
    return list(dict.fromkeys([*named, *sorted(found, key=_changed_settings)]))


def _changed_settings(condition: Condition) -> list[tuple[str, Any]]:
    return list(condition.capture.model_dump(exclude_defaults=True).items())
