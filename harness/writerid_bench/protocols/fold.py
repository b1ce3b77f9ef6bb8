"""One fold of a split."""

from dataclasses import dataclass

from writerid_bench.arrays import Indices
from writerid_bench.keys import key_of


@dataclass(frozen=True)
class Fold:
    """Rows of the dataset."""

    train: Indices
    validation: Indices
    test: Indices

    @property
    def key(self) -> str:
        return key_of(self.train.tolist(), self.validation.tolist(), self.test.tolist())
