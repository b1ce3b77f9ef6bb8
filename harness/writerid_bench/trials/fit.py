"""A trial's fitted model, and the curves, checkpoints and pictures recorded while fitting."""

import math
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral

import numpy as np
from pydantic import BaseModel

from writerid_bench.arrays import Arrays, Image, checked_arrays, nested, prefixed
from writerid_bench.keys import wording
from writerid_bench.methods.base import Journal
from writerid_bench.trials.ranking import Named, Ranking

CURVE_NAME = re.compile(r"(?=.{1,200}$)(?!(.*/)?\.\.?(/|$))[\w.\- :]+(/[\w.\- :]+)*")
"""The names that MLflow accepts for a metric. One bad name would cost a run all its metrics."""
OUTDATED = "outdated"
"""An array of this name marks a stored fit whose validation ranks other scoring code computed."""
LONGEST_PICTURE_NAME = 200
LONGEST_PICTURE_SIDE = 1_000_000
"""The longest side that libpng writes, in pixels."""


class Notes(BaseModel):
    """The timings and training curves of a fit."""

    seconds: float = 0.0
    curves: dict[str, dict[int, float]] = {}
    stage_seconds: dict[str, float] = {}
    """The seconds of each shared stage that the fit needed, by its key. The driver adds them."""

    def as_arrays(self) -> Arrays:
        """Return the notes as an array of JSON bytes, which safetensors can store."""
        return {"notes": np.frombuffer(self.model_dump_json().encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Notes":
        """Read the notes that `as_arrays` stored."""
        return cls.model_validate_json(arrays["notes"].tobytes())


@dataclass(frozen=True)
class Fit:
    """What a trial stores, so that a new test warp or new scoring code needs no new fit."""

    model: Arrays
    validation: Ranking
    notes: Notes
    pictures: Arrays = field(default_factory=dict)
    first_fit: Arrays = field(default_factory=dict)
    """What new scoring code needs to rank the validation part: its `outputs`, or the `model/...`
    from before a refit. With neither, the fit's own model scores that part again."""
    open_set: Arrays = field(default_factory=dict)
    """In an open-set fold, the model's writer `centres`, and the fields of the validation
    strangers' `Named` under `strangers/`."""

    @property
    def validation_strangers(self) -> Named | None:
        """The validation strangers' acceptance scores, in an open-set fold."""
        return Named(**nested(self.open_set, "strangers")) if self.open_set else None

    def as_arrays(self) -> Arrays:
        """Return the whole fit as named arrays, which safetensors can store."""
        groups = {"model": self.model, "pictures": self.pictures, "first_fit": self.first_fit}
        groups |= {"open_set": self.open_set, "validation": vars(self.validation)}
        return {**prefixed(**groups), **self.notes.as_arrays()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Fit":
        """Read the fit that `as_arrays` stored."""
        validation, notes = Ranking(**nested(arrays, "validation")), Notes.from_arrays(arrays)
        model, pictures, first = (nested(arrays, g) for g in ("model", "pictures", "first_fit"))
        return cls(model, validation, notes, pictures, first, nested(arrays, "open_set"))


@dataclass(frozen=True, repr=False)
class Epoch:
    """Curve values and a checkpoint, reported after each epoch."""

    fit: int
    """Which fit reports: 0 for the first, and 1 for the refit."""
    number: int
    epochs: int
    notes: Notes
    checkpoint: Arrays

    @property
    def values(self) -> dict[str, float]:
        """The value of each curve at this epoch."""
        return {name: c[self.number] for name, c in self.notes.curves.items() if self.number in c}


OnEpoch = Callable[[Epoch], None]


class FitJournal(Journal):
    """Checks and records what one fit reports, resuming from the `saved` checkpoint if any."""

    def __init__(self, fit: int, saved: Arrays | None, on_epoch: OnEpoch) -> None:
        self._notes = Notes.from_arrays(saved) if saved else Notes()
        self._start = time.perf_counter() - self._notes.seconds
        self._fit, self._on_epoch = fit, on_epoch
        self.checkpoint = nested(saved or {}, "state")
        self.pictures: dict[str, Image] = {}

    def notes(self) -> Notes:
        """Return the curves and the seconds so far, those before a resume included."""
        return Notes(seconds=time.perf_counter() - self._start, curves=self._notes.curves)

    def epoch(
        self, number: int, epochs: int, values: Mapping[str, float], checkpoint: Arrays
    ) -> None:
        """Record an epoch's curve values, and pass them on with its checkpoint."""
        number, epochs = _checked_count(number, "number"), _checked_count(epochs, "epochs")
        state = checked_arrays(checkpoint, wording("the checkpoint of journal.epoch"))
        for name, value in _checked_values(values).items():
            # JSON could not hold any other.
            if math.isfinite(value):
                self._notes.curves.setdefault(name, {})[number] = value
        notes = self.notes().model_copy(deep=True)
        saved = {**prefixed(state=state), **notes.as_arrays()}
        self._on_epoch(Epoch(self._fit, number, epochs, notes, saved))

    def picture(self, name: str, image: Image) -> None:
        """Keep a picture, to be stored beside the trial's results."""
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
