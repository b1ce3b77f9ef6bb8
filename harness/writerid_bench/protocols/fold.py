"""One fold of a split, and what cutting a dataset into folds comes to."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Skipped
from writerid_bench.keys import key_of


@dataclass(frozen=True)
class Fold:
    """Rows of the dataset."""

    train: Indices
    validation: Indices
    test: Indices
    retrieval: bool = False
    """Whether each part has writers of its own, so that samples are matched with each other."""

    @cached_property
    def key(self) -> str:
        return key_of(self.train.tolist(), self.validation.tolist(), self.test.tolist())

    @cached_property
    def fitted(self) -> Indices:
        """Training and validation together."""
        return np.union1d(self.train, self.validation)


@dataclass(frozen=True)
class Cut:
    folds: list[Fold]
    left_out: dict[str, str]
    """The reason for each writer who is in no fold."""
    skipped: list[Skipped] = field(default_factory=list)
    """Other samples that are in no fold."""
