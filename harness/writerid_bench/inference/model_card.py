"""An exported model's `model.json`, and finding the method that a model or a result names."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from writerid_bench.errors import InputError
from writerid_bench.inference.calibration import Calibration
from writerid_bench.inference.error_rates import ErrorRates
from writerid_bench.inference.rejection import Rejection
from writerid_bench.methods.base import Method
from writerid_bench.methods.capture_blind import CaptureBlind
from writerid_bench.methods.plugins import find_method, method_names
from writerid_bench.methods.registry import METHODS
from writerid_bench.source import is_ours, own_source
from writerid_bench.stored import Frozen, refuse_newer

CARD = "model.json"
MODEL_FORMAT = 2
"""The model format has its own version, since a model cannot be computed again from its folder."""


class TrainingSummary(Frozen):
    """The entry, data, seed and library versions that a model was trained with."""

    entry: str
    benchmark: str
    fingerprint: str
    samples: int
    seed: int
    libraries: dict[str, str]


class ValidationSummary(Frozen):
    """The accuracy of an export's calibration fits, on their known writers' held-out samples."""

    samples: int
    top1: float


class ModelCard(Frozen):
    """The content of `model.json`: a model's method, calibration, writers and origin."""

    model_format: int
    version: str
    """The version of writerid-bench that exported the model."""
    method: str
    params: dict[str, Any]
    binarise: bool
    outlines: bool = False
    """Whether an ALTO or PAGE file beside an image says where its handwriting is."""
    pretrained: dict[str, Annotated[str, Field(pattern=r"^pretrained-\d+[\w.]*$")]]
    """The files in the folder that the method's image stages read."""
    calibration: Calibration
    rejection: Rejection | None = None
    """None if the model cannot turn a stranger down, as none of format 1 can."""
    validation: ValidationSummary
    error_rates: ErrorRates | None = None
    """Version 0.1.0 measured none."""
    training: TrainingSummary
    writers: list[str]
    own_code: str | None = None
    """The key of the method's source, unless it is built in. Version 0.1.0 recorded none."""
    checksums: dict[str, str] = Field(default_factory=dict)
    """The checksums of the model's other files, by name. Version 0.1.0 recorded none."""

    @classmethod
    def parse(cls, fields: dict[str, Any], folder: Path) -> Self:
        """Return the card with these JSON fields, unless a newer release wrote the folder."""
        refuse_newer(folder, "model", fields["model_format"], MODEL_FORMAT)
        return cls.model_validate(fields)


def own_code_of(method: Method) -> str | None:
    """Return the key of a user's or an installed method's source, or None for a built-in one."""
    module = type(method).__module__
    return None if is_ours(module) else own_source(module).key


def stored_method(
    name: str, params: dict[str, Any], own_code: str | None, own: str | None
) -> Method:
    """Build the method that a result or a model names. A stored name never runs a file.

    `own_code` is the stored key of the method's source, and `own` is the user's `FILE.py:Class`.
    """
    if not own and own_code and name in METHODS:
        raise InputError(
            f"The method '{name}' here is your own class of that name, not the built-in method. "
            "Name it with --method FILE.py:Class."
        )
    if not own and name not in method_names():
        raise InputError(
            f"The method '{name}' is not installed. Install its package, or name its class with "
            "--method FILE.py:Class."
        )
    kind = find_method(own or name)
    if kind.name != name:
        raise InputError(f"--method {own} is the method '{kind.name}', and '{name}' is needed.")
    if issubclass(kind, CaptureBlind):
        params = {**kind.unstored_parameters, **params}
    try:
        # Version 0.1.0 stored no precision, and took the one that suited the machine.
        return kind.model_validate(params).for_machine([params])
    except ValidationError as error:
        raise InputError(
            f"The method '{name}' no longer takes the stored parameters "
            f"({error.errors()[0]['msg']}). Run its sweep again."
        ) from error
