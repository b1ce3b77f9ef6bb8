"""Types of the parameters that several networks have. Importing them does not import torch."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from writerid_bench.arrays import Arrays

Precision = Literal["auto", "float32", "bfloat16"]

Stages = Annotated[
    tuple[Annotated[int, Field(ge=0)], ...],
    AfterValidator(lambda stages: tuple(sorted(set(stages)))),
]
"""A set of a backbone's stages: neither order nor repeats make another configuration."""


def trained_precisions(model: Arrays) -> list[str]:
    """Return the precisions that a model's networks were trained in, which `auto` does not tell."""
    saved = (model[name] for name in model if name.endswith("precision._extra_state"))
    return sorted({"bfloat16" if each.any() else "float32" for each in saved})
