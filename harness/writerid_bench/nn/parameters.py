"""Types of the parameters that several networks have. Importing them does not import torch."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

Precision = Literal["auto", "float32", "bfloat16"]

Stages = Annotated[
    tuple[Annotated[int, Field(ge=0)], ...],
    AfterValidator(lambda stages: tuple(sorted(set(stages)))),
]
"""A set of a backbone's stages: neither order nor repeats make another configuration."""
