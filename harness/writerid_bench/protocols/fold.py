"""`Split` and `Fold`: the result of dividing a dataset for cross-validation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Skipped
from writerid_bench.keys import key_of

Pages = Literal["pages apart", "pages shared", "pages unknown"]


@dataclass(frozen=True)
class Fold:
    """One cross-validation fold: the dataset's row numbers to train, validate and test on."""

    train: Indices
    validation: Indices
    """It is empty if no tested writer has a second training sample to hold out."""
    test: Indices
    retrieval: bool = False
    """Whether each part has writers of its own, so that samples are matched with each other."""

    @cached_property
    def key(self) -> str:
        """A hash of the rows in each of the fold's three parts."""
        return key_of(self.train.tolist(), self.validation.tolist(), self.test.tolist())

    @cached_property
    def fitted(self) -> Indices:
        """The training and validation rows together, which a refit trains on."""
        return np.union1d(self.train, self.validation)


@dataclass(frozen=True)
class Split:
    """A dataset divided into folds, with what was left out of them."""

    name: str
    folds: list[Fold]
    left_out: dict[str, str]
    """Maps each writer who is in no fold to the reason."""
    skipped: list[Skipped] = field(default_factory=list)
    """The samples that are in no fold although their writer is."""
    shots: int | None = None
    """The most training samples per writer, if the protocol limits them."""
    pages: Pages = "pages unknown"
    """Whether any test page also occurs in training or validation."""
    lists_unused: bool = False
    """Whether the dataset has a split of its own that the default protocol did not use."""
    enrolled: list[str] = field(default_factory=list)
    """The writers who have too little to test, and so are only trained on, as distractors."""

    @property
    def retrieval(self) -> bool:
        """Whether the folds test on new writers, by matching samples with each other."""
        return self.folds[0].retrieval

    @property
    def unvalidated(self) -> int:
        """The number of folds that have no validation part."""
        return sum(not len(fold.validation) for fold in self.folds)

    def notes(self) -> list[str]:
        """Return sentences on the writers who are only enrolled, and on missing validation."""
        notes = []
        if self.enrolled:
            unit, more = "page" if self.name == "page" else "sample", len(self.enrolled) > 3
            notes.append(
                f"Writers with one {unit}, who are enrolled as distractors and never tested: "
                f"{len(self.enrolled):,}: {', '.join(self.enrolled[:3])}{', and more' * more}"
            )
        if self.unvalidated:
            notes.append(
                f"There is no validation in {self.unvalidated} of the {len(self.folds)} folds, "
                "where each tested writer has only one sample to train on."
            )
        return notes
