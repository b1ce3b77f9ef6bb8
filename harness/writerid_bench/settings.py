"""The base of everything that a sweep file can set."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, typed values. The docstring under a field is its help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
