"""What a trial has learnt, and the notes that it took on the way."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from writerid_bench.arrays import Arrays, Image, nested, prefixed
from writerid_bench.evaluation.ranking import Ranking
from writerid_bench.methods.base import Journal

OnEpoch = Callable[[int, Mapping[str, float]], None]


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


class FitJournal(Journal):
    """One fit's notes. They go into each checkpoint, and carry on from the `saved` one."""

    def __init__(
        self, saved: Arrays | None, save: Callable[[Arrays], None], on_epoch: OnEpoch
    ) -> None:
        self._notes = Notes.from_arrays(saved) if saved else Notes()
        self._start = time.perf_counter() - self._notes.seconds
        self._save, self._on_epoch = save, on_epoch
        self.checkpoint = nested(saved or {}, "state")
        self.pictures: dict[str, Image] = {}

    def notes(self) -> Notes:
        return Notes(seconds=time.perf_counter() - self._start, curves=self._notes.curves)

    def epoch(self, number: int, values: Mapping[str, float], checkpoint: Arrays) -> None:
        for name, value in values.items():
            self._notes.curves.setdefault(name, {})[number] = value
        self._save({**prefixed(state=checkpoint), **self.notes().as_arrays()})
        self._on_epoch(number, values)

    def picture(self, name: str, image: Image) -> None:
        self.pictures[name] = image
