"""What a trial has learnt, and the notes that it took on the way."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from pydantic import BaseModel

from writerid_bench.arrays import Arrays, Image, checked_arrays, nested, prefixed
from writerid_bench.methods.base import Journal
from writerid_bench.trials.ranking import Ranking

CURVE_NAME = re.compile(r"(?=.{1,200}$)(?!(.*/)?\.\.?(/|$))[\w.\- :]+(/[\w.\- :]+)*")
"""What MLflow accepts within a metric's name. One bad name would cost a run all its metrics."""
LONGEST_PICTURE_NAME = 200
LONGEST_PICTURE_SIDE = 1_000_000
"""The limit of libpng."""


class Notes(BaseModel):
    seconds: float = 0.0
    curves: dict[str, dict[int, float]] = {}
    stage_seconds: dict[str, float] = {}
    """What each shared stage of the fit took, by its key. The driver fills it in."""

    def as_arrays(self) -> Arrays:
        return {"notes": np.frombuffer(self.model_dump_json().encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Notes":
        return cls.model_validate_json(arrays["notes"].tobytes())


@dataclass(frozen=True)
class Fit:
    """All of a trial that does not depend on the test warp, so that a new warp needs no new fit."""

    model: Arrays
    validation: Ranking
    notes: Notes
    pictures: Arrays = field(default_factory=dict)

    def as_arrays(self) -> Arrays:
        groups = prefixed(
            model=self.model, validation=vars(self.validation), pictures=self.pictures
        )
        return {**groups, **self.notes.as_arrays()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Fit":
        validation, notes = Ranking(**nested(arrays, "validation")), Notes.from_arrays(arrays)
        return cls(nested(arrays, "model"), validation, notes, nested(arrays, "pictures"))


@dataclass(frozen=True, repr=False)
class Epoch:
    """What a fit has to show after one."""

    fit: int
    """0 for the first fit, and 1 for the refit."""
    number: int
    epochs: int
    notes: Notes
    checkpoint: Arrays

    @property
    def values(self) -> dict[str, float]:
        return {name: c[self.number] for name, c in self.notes.curves.items() if self.number in c}


OnEpoch = Callable[[Epoch], None]


class FitJournal(Journal):
    """One fit's notes. They go into each checkpoint, and carry on from the `saved` one."""

    def __init__(self, fit: int, saved: Arrays | None, on_epoch: OnEpoch) -> None:
        self._notes = Notes.from_arrays(saved) if saved else Notes()
        self._start = time.perf_counter() - self._notes.seconds
        self._fit, self._on_epoch = fit, on_epoch
        self.checkpoint = nested(saved or {}, "state")
        self.pictures: dict[str, Image] = {}

    def notes(self) -> Notes:
        return Notes(seconds=time.perf_counter() - self._start, curves=self._notes.curves)

    def epoch(
        self, number: int, epochs: int, values: Mapping[str, float], checkpoint: Arrays
    ) -> None:
        number, epochs = _checked_count(number, "number"), _checked_count(epochs, "epochs")
        state = checked_arrays(checkpoint, "the checkpoint of journal.epoch")
        for name, value in _checked_values(values).items():
            # JSON could not hold any other.
            if math.isfinite(value):
                self._notes.curves.setdefault(name, {})[number] = value
        notes = self.notes().model_copy(deep=True)
        saved = {**prefixed(state=state), **notes.as_arrays()}
        self._on_epoch(Epoch(self._fit, number, epochs, notes, saved))

    def picture(self, name: str, image: Image) -> None:
        name = _checked_file_name(name)
        self.pictures[name] = _checked_picture(name, image)


def _checked_count(count: object, parameter: str) -> int:
    if not (isinstance(count, Integral) and 0 <= int(count) < 2**31):
        raise ValueError(f"journal.epoch needs a count of epochs as `{parameter}`, not {count!r}")
    return int(count)


def _checked_values(values: object) -> dict[str, float]:
    if not isinstance(values, Mapping):
        raise TypeError(f"journal.epoch needs a dict of curve values, not {type(values).__name__}")
    checked = {}
    for name, value in values.items():
        if not (isinstance(name, str) and CURVE_NAME.fullmatch(name)):
            raise ValueError(
                f"a curve cannot be named {name!r}. MLflow takes up to 200 letters, digits, "
                "spaces and _ - . : with single slashes between words"
            )
        try:
            # Unlike float(), this takes no text.
            checked[str.__str__(name)] = math.fsum([value])
        except (TypeError, ValueError, RuntimeError, OverflowError):
            kind = type(value).__name__
            raise TypeError(f"the curve {name!r} needs one number an epoch, not {kind}") from None
    return checked


def _checked_file_name(name: object) -> str:
    if not (
        isinstance(name, str)
        and name.isprintable()
        and 0 < len(name.encode()) <= LONGEST_PICTURE_NAME
        and not re.search(r"[/\\]|\.\.", name)
    ):
        raise ValueError(
            f"a picture cannot be named {name!r}. It becomes a file's name, so use up to "
            f"{LONGEST_PICTURE_NAME} bytes of text with no slash and no '..'"
        )
    return str.__str__(name)


def _checked_picture(name: str, given: object) -> Image:
    (image,) = checked_arrays({name: given}, "journal.picture").values()
    sized = image.ndim >= 2 and image.size and max(image.shape) <= LONGEST_PICTURE_SIDE
    if image.dtype != np.uint8 or not sized or image.shape[2:] not in {(), (1,), (3,), (4,)}:
        raise ValueError(
            f"the picture {name!r} is {image.dtype} of shape {image.shape}. It must be uint8 of "
            "shape (height, width), or (height, width, 3) for colour, and not empty"
        )
    return image.copy()
