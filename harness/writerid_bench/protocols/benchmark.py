"""A dataset under a protocol."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import Field
from ruamel.yaml import YAML

from writerid_bench.data.dataset import Dataset, load_dataset
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Sample
from writerid_bench.keys import key_of
from writerid_bench.protocols.groups import by_sheet, by_writer
from writerid_bench.protocols.protocol import Protocol, Split, make_split
from writerid_bench.settings import Settings


class Published(Settings):
    method: str
    top1: float = Field(ge=0, le=1)
    source: str
    """Says "quoted second-hand" unless the figure was read in the work itself."""
    protocol: str


class Whole(Settings):
    """What a whole copy holds, after the benchmark's filters. None where it is unconfirmed."""

    writers: int
    pages: int | None = None
    images: int | None = None
    """Those that can be decoded."""


class NamedBenchmark(Settings):
    name: str
    about: str
    source: str
    """Where to get the data."""
    terms: str
    dataset: dict[str, Any]
    protocol: dict[str, Any]
    whole: Whole
    published: list[Published] = Field(default_factory=list)

    def shortfall(self, dataset: Dataset) -> str | None:
        """How this copy differs from a whole one, in a few words."""
        present = dataset.present
        counts = {
            "writers": (len({sample.writer for sample in present}), self.whole.writers),
            "pages": (len({(sample.writer, sample.page) for sample in present}), self.whole.pages),
            "images": (len(present), self.whole.images),
        }
        for noun, (found, whole) in counts.items():
            if whole and found < whole:
                return f"{found:,} of {whole:,} {noun}"
            if whole and found > whole:
                return f"{found:,} {noun}, not {whole:,}"
        return None if self.whole.images else f"{len(present):,} images, whole size unconfirmed"


@cache
def named_benchmarks() -> dict[str, NamedBenchmark]:
    folder, yaml = Path(str(files("writerid_bench.protocols") / "benchmarks")), YAML(typ="safe")
    paths = sorted(folder.glob("*.yaml"), key=lambda path: path.stem)
    return {path.stem: NamedBenchmark(name=path.stem, **yaml.load(path)) for path in paths}


@dataclass(frozen=True)
class Benchmark:
    dataset: Dataset
    split: Split
    named: NamedBenchmark | None = None

    @cached_property
    def key(self) -> str:
        folds = [fold.key for fold in self.split.folds]
        return key_of(self.dataset.fingerprint, self.split.name, folds)

    @cached_property
    def name(self) -> str:
        """Differs whenever the data or the folds do, and carries the caveats."""
        split = self.split
        caveats = [f"partial: {self.shortfall}"] if self.shortfall else []
        caveats += [] if split.pages == "pages apart" else [split.pages]
        sizes = f"{len(split.folds)}-fold" + (f" {split.shots}-shot" if split.shots else "")
        title = self.named.name if self.named else self.dataset.title
        name = f"{title} {split.name} {sizes} {self.key[:8]}"
        return f"{name} ({'; '.join(caveats)})" if caveats else name

    @cached_property
    def shortfall(self) -> str | None:
        return self.named.shortfall(self.dataset) if self.named else None

    @property
    def published(self) -> list[Published]:
        return self.named.published if self.named else []

    @cached_property
    def largest_fit(self) -> tuple[int, int]:
        """The most samples that any method may be fitted on, and their writers."""
        parts = (fold.train if self.split.shots else fold.fitted for fold in self.split.folds)
        rows = max(parts, key=len).tolist()
        return len(rows), len({self.dataset.samples[row].writer for row in rows})

    @cached_property
    def chance(self) -> float:
        """The top-1 that random scores would get."""
        folds, samples = self.split.folds, self.dataset.samples
        odds = [
            _retrieval_chance([samples[row] for row in fold.test.tolist()])
            if fold.retrieval
            else 1 / len({samples[row].writer for row in fold.train.tolist()})
            for fold in folds
        ]
        return float(np.average(odds, weights=[len(fold.test) for fold in folds]))


def _retrieval_chance(tested: Sequence[Sample]) -> float:
    """How often a sample that is drawn from the other pages is by the same writer."""
    writers, sheets = Counter(map(by_writer, tested)), Counter(map(by_sheet, tested))
    excluded = (sheets[by_sheet(sample)] for sample in tested)
    return fmean(
        (writers[sample.writer] - own) / (len(tested) - own)
        for sample, own in zip(tested, excluded, strict=True)
    )


def load_benchmark(
    reader: Reader, protocol: Protocol, cache: Path, name: str | None = None, *, keep: bool = True
) -> Benchmark:
    """`name` is that of the named benchmark which the reader and protocol come from."""
    dataset = load_dataset(reader, cache, keep=keep)
    named = named_benchmarks()[name] if name else None
    return Benchmark(dataset, make_split(dataset.samples, protocol, reader), named)
