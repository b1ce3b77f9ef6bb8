"""What a model's folder says of itself, in `model.json`."""

import json
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from writerid_bench.errors import InputError
from writerid_bench.methods.base import Method
from writerid_bench.methods.lookup import find_method, method_names
from writerid_bench.models.calibration import Calibration
from writerid_bench.results.stored import Frozen, refuse_newer

CARD = "model.json"
MODEL_FORMAT = 1
"""It is apart from the workspace's, since a model cannot be computed again from its folder."""


class Training(Frozen):
    entry: str
    benchmark: str
    fingerprint: str
    samples: int
    seed: int
    libraries: dict[str, str]


class Validation(Frozen):
    """Of the first fit, on the samples that were held out of it to calibrate the scores."""

    samples: int
    top1: float


class Card(Frozen):
    model_format: int
    version: str
    """Of the release that exported it."""
    method: str
    params: dict[str, Any]
    binarise: bool
    pretrained: dict[str, Annotated[str, Field(pattern=r"^pretrained-\d+[\w.]*$")]]
    """The files in the folder that the method's image stages read."""
    calibration: Calibration
    validation: Validation
    training: Training
    writers: list[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        fields = json.loads((folder / CARD).read_bytes())
        refuse_newer(folder, "model", fields["model_format"], MODEL_FORMAT)
        return cls.model_validate(fields)


def stored_method(name: str, params: dict[str, Any], own: str | None) -> Method:
    """`own` is a user's `FILE.py:Class`. A stored name never causes a file to be run."""
    if not own and name not in method_names():
        raise InputError(
            f"The method '{name}' is not installed. Install its package, or name its class with "
            "--method FILE.py:Class."
        )
    kind = find_method(own or name)
    if kind.name != name:
        raise InputError(f"--method {own} is the method '{kind.name}', and '{name}' is needed.")
    try:
        return kind.model_validate(params)
    except ValidationError as error:
        raise InputError(
            f"The method '{name}' no longer takes the stored parameters "
            f"({error.errors()[0]['msg']}). Run its sweep again."
        ) from error
