"""What a trial has learnt, and the notes that it took on the way."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from writerid_bench.arrays import Arrays, Image, nested, prefixed
from writerid_bench.evaluation.ranking import Ranking
from writerid_bench.methods.base import Journal


class Notes(BaseModel):
    seconds: float = 0.0
    curves: dict[str, dict[int, float]] = {}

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
        for name, value in values.items():
            # JSON could not hold any other.
            if math.isfinite(value):
                self._notes.curves.setdefault(name, {})[number] = float(value)
        notes = self.notes().model_copy(deep=True)
        saved = {**prefixed(state=checkpoint), **notes.as_arrays()}
        self._on_epoch(Epoch(self._fit, number, epochs, notes, saved))

    def picture(self, name: str, image: Image) -> None:
        self.pictures[name] = image
