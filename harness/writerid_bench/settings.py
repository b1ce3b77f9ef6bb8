"""The pydantic base class for every section of a sweep file and every method's parameters."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from writerid_bench.errors import suggestion


class BadSetting(ValueError):
    """An invalid setting. `key_path` holds the keys that lead to it from the validated value."""

    def __init__(self, message: str, *key_path: str | int) -> None:
        super().__init__(message)
        self.key_path = key_path


def refuse_unknown(given: Iterable[Any], valid: Iterable[str]) -> None:
    """Raise `BadSetting` for the first given key that is not valid, suggesting the nearest one."""
    known = list(valid)
    for key in given:
        if key not in known:
            raise BadSetting(f"unknown key '{key}'. {suggestion(key, known)}", key)


def chosen[Choice](given: Any, key: str, choices: Mapping[str, Choice]) -> Choice:
    """Return the choice that a section's `key` names, or raise `BadSetting`."""
    if not isinstance(given, dict) or key not in given:
        raise BadSetting(f"needs a '{key}' key, set to one of: {', '.join(choices)}")
    if (name := str(given[key])) not in choices:
        raise BadSetting(f"unknown {key} '{name}'. {suggestion(name, choices)}", key)
    return choices[name]


class Settings(BaseModel):
    """A frozen model that refuses unknown keys. The docstring under a field is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown(given, cls.model_fields)
        return given
