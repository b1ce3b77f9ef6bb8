"""The base of everything that a sweep file can set."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from writerid_bench.errors import suggestion


class BadSetting(ValueError):
    """A mistake at `place`: the keys that lead to it from the value being checked."""

    def __init__(self, message: str, *place: str | int) -> None:
        super().__init__(message)
        self.place = place


def refuse_unknown(given: Iterable[Any], valid: Iterable[str]) -> None:
    known = list(valid)
    for key in given:
        if key not in known:
            raise BadSetting(f"unknown key '{key}'. {suggestion(key, known)}", key)


class Settings(BaseModel):
    """Frozen, typed values. The docstring under a field is its help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown(given, cls.model_fields)
        return given
