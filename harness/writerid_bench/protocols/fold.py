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

    @property
    def retrieval(self) -> bool:
        """Whether the folds test on new writers, by matching samples with each other."""
        return self.folds[0].retrieval
