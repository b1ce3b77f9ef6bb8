"""`Split` and `Fold`: the result of dividing a dataset for cross-validation."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.samples import Part, Skipped
from writerid_bench.keys import key_of

Pages = Literal["pages apart", "pages shared", "pages unknown"]


@dataclass(frozen=True)
class Strangers:
    """The rows by writers whom an open-set fold should not name."""

    validation: Indices
    """The rows that set the thresholds."""
    test: Indices
    borrowed: bool = False
    """Whether the validation rows are by training writers, so that they need a fit of their own."""


@dataclass(frozen=True)
class UnlabelledImages:
    """Images from outside a dataset, whose pixels lie in the same file as the dataset's."""

    store: ImageStore
    key: str
    """A hash of their pixels and resolution tags."""


@dataclass(frozen=True)
class Fold:
    """One cross-validation fold: the dataset's row numbers to train, validate and test on."""

    train: Indices
    validation: Indices
    """It is empty if no tested writer has a second training sample to hold out."""
    test: Indices
    retrieval: bool = False
    """Whether each part has writers of its own, so that samples are matched with each other."""
    strangers: Strangers | None = None
    """The strangers of an open-set fold. The three parts hold only known writers."""
    unlabelled: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """The rows that `shots` took from training, and that a method may use without their labels."""
    unlabelled_images: UnlabelledImages | None = None

    @cached_property
    def unlabelled_key(self) -> str | None:
        """A hash of all that the fold offers without labels, or None if it offers nothing."""
        images = self.unlabelled_images and self.unlabelled_images.key
        return key_of(self.unlabelled.tolist(), images) if images or len(self.unlabelled) else None

    @cached_property
    def key(self) -> str:
        """A hash of the rows in each of the fold's three parts, and of its strangers."""
        parts = [self.train, self.validation, self.test]
        parts += [self.strangers.validation, self.strangers.test] if self.strangers else []
        return key_of(*(rows.tolist() for rows in parts))

    def with_strangers(self, part: Part) -> Indices:
        """Return a part's rows, followed by those of its strangers unless they are borrowed."""
        rows: Indices = getattr(self, part)
        if not self.strangers or part == "train":
            return rows
        borrowed = part == "validation" and self.strangers.borrowed
        return rows if borrowed else np.concatenate([rows, getattr(self.strangers, part)])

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
    unknown: list[int] = field(default_factory=list)
    """The rows whose writer is `unknown`, which is no one person. Nothing may train on them."""

    @property
    def strangers(self) -> int:
        """The number of test samples by strangers, which is 0 unless the split is open-set."""
        return sum(len(fold.strangers.test) for fold in self.folds if fold.strangers)

    @property
    def retrieval(self) -> bool:
        """Whether the folds test on new writers, by matching samples with each other."""
        return self.folds[0].retrieval

    @property
    def unvalidated(self) -> int:
        """The number of folds that have no validation part."""
        return sum(not len(fold.validation) for fold in self.folds)

    def notes(self) -> list[str]:
        """Return sentences on strangers, writers who are only enrolled, and missing validation."""
        notes = []
        if self.strangers:
            each = [fold.strangers for fold in self.folds if fold.strangers]
            origin = "training writers, whom an extra fit leaves out"
            notes.append(
                f"Test samples by strangers: {self.strangers:,}. A fold's thresholds come from "
                f"{min(len(it.validation) for it in each):,} or more samples by "
                f"{origin if any(it.borrowed for it in each) else 'other strangers'}."
            )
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
