"""A dataset under a protocol."""

from dataclasses import dataclass
from functools import cached_property

from writerid_bench.data.dataset import Dataset
from writerid_bench.keys import key_of
from writerid_bench.protocols.protocol import Split


@dataclass(frozen=True)
class Benchmark:
    dataset: Dataset
    split: Split

    @cached_property
    def key(self) -> str:
        folds = [fold.key for fold in self.split.folds]
        return key_of(self.dataset.fingerprint, self.split.name, folds)

    @property
    def name(self) -> str:
        """Differs whenever the data or the folds do, and carries the caveat about pages."""
        split = self.split
        caveat = "" if split.pages == "pages apart" else f" ({split.pages})"
        sizes = f"{len(split.folds)}-fold" + (f" {split.shots}-shot" if split.shots else "")
        return f"{self.dataset.title} {split.name} {sizes} {self.key[:8]}{caveat}"
