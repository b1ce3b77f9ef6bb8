"""A benchmark, which is a dataset with its split, and the named benchmarks that ship as YAML."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import Field
from ruamel.yaml import YAML

from writerid_bench.arrays import Indices
from writerid_bench.data.dataset import Dataset, load_dataset
from writerid_bench.data.joined import JoinedDataset, join_datasets
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Sample
from writerid_bench.keys import key_of
from writerid_bench.protocols.fold import Split
from writerid_bench.protocols.groups import by_unique_page, by_writer
from writerid_bench.protocols.protocol import Protocol, split_dataset
from writerid_bench.protocols.strangers import unknown_rows
from writerid_bench.settings import Settings


class PublishedResult(Settings):
    """A top-1 accuracy from the literature, which the leaderboard shows for comparison."""

    method: str
    top1: float = Field(ge=0, le=1)
    source: str
    """The citation. It says "quoted second-hand" unless the figure was read in the work itself."""
    protocol: str


class ExpectedSize(Settings):
    """The size of a benchmark's complete dataset, after its filters. None means unconfirmed."""

    writers: int | None = None
    pages: int | None = None
    images: int | None = None
    """The number of images that can be decoded."""


class NamedBenchmark(Settings):
    """A benchmark that ships with the package: its data, protocol, terms and published results."""

    name: str
    about: str
    source: str
    """Where to get the data."""
    terms: str
    dataset: dict[str, Any]
    protocol: dict[str, Any]
    whole: ExpectedSize
    published: list[PublishedResult] = Field(default_factory=list)

    def shortfall(self, dataset: Dataset) -> str | None:
        """Say in a few words how the dataset differs from a complete copy, or return None."""
        present = dataset.present
        unknown = {present[row].writer for row in unknown_rows(present)}
        counts = {
            "writers": (len({sample.writer for sample in present} - unknown), self.whole.writers),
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
    """Return the benchmarks that ship with the package, by name."""
    paths = sorted(Path(__file__).parent.glob("benchmarks/*.yaml"), key=lambda path: path.stem)
    yaml = YAML(typ="safe")
    return {path.stem: NamedBenchmark(name=path.stem, **yaml.load(path)) for path in paths}


@dataclass(frozen=True)
class Benchmark:
    """A loaded dataset with its folds, and the named benchmark that they come from, if any."""

    dataset: Dataset
    split: Split
    named: NamedBenchmark | None = None

    @cached_property
    def key(self) -> str:
        """A hash of the benchmark's images, labels and folds."""
        folds = [fold.key for fold in self.split.folds]
        return key_of(self.dataset.fingerprint, self.split.name, folds)

    @cached_property
    def test_key(self) -> str:
        """A hash of what each fold tests, which benchmarks share if only their training differs."""
        samples, hashes = self.dataset.samples, self.dataset.sample_hashes[:, 0].tolist()
        parts = []
        for fold in self.split.folds:
            rows, known = fold.with_strangers("test").tolist(), fold.train.tolist()
            candidates = [] if fold.retrieval else sorted({samples[row].writer for row in known})
            tested = [(hashes[row], samples[row].writer, samples[row].page) for row in rows]
            parts.append((tested, candidates))
        return key_of(parts)

    @cached_property
    def samples_per_writer(self) -> float:
        """The mean number of samples that a writer has in a fold's training part."""
        samples = self.dataset.samples
        return fmean(
            len(fold.train) / len({samples[row].writer for row in fold.train.tolist()})
            for fold in self.split.folds
        )

    def training_data(self) -> tuple[Dataset, Indices]:
        """Return what an exported model learns: never a test dataset, nor the writer `unknown`."""
        dataset = self.dataset.training if isinstance(self.dataset, JoinedDataset) else self.dataset
        return dataset, np.setdiff1d(np.arange(len(dataset.samples)), self.split.unknown)

    def notes(self) -> list[str]:
        """Return sentences on how the data was read and split."""
        notes = [*self.dataset.notes, *self.split.notes()]
        if (shots := self.split.shots) and round(self.samples_per_writer, 1) < shots:
            notes.append(
                f"Some writers have fewer than {shots:,} samples to train on. The mean is "
                f"{self.samples_per_writer:,.1f}."
            )
        return notes

    @cached_property
    def name(self) -> str:
        """The benchmark's display name, which ends in the start of its key and in any caveats."""
        split = self.split
        caveats = [f"partial: {self.shortfall}"] if self.shortfall else []
        caveats += [] if split.pages == "pages apart" else [split.pages]
        sizes = f"{len(split.folds)}-fold" + (f" {split.shots}-shot" if split.shots else "")
        sizes += " open-set" if split.strangers else ""
        title = self.named.name if self.named else self.dataset.title
        name = f"{title} {split.name} {sizes} {self.key[:8]}"
        return f"{name} ({'; '.join(caveats)})" if caveats else name

    @cached_property
    def shortfall(self) -> str | None:
        """How the dataset differs from a complete copy of the named benchmark's, if it does."""
        return self.named.shortfall(self.dataset) if self.named else None

    @property
    def published(self) -> list[PublishedResult]:
        """The results from the literature for a named benchmark. Other benchmarks have none."""
        return self.named.published if self.named else []

    @cached_property
    def largest_fit(self) -> tuple[int, int]:
        """The number of samples, and of writers, in the largest training set of any fold."""
        parts = (fold.train if self.split.shots else fold.fitted for fold in self.split.folds)
        rows = max(parts, key=len).tolist()
        return len(rows), len({self.dataset.samples[row].writer for row in rows})

    @cached_property
    def chance(self) -> float:
        """The top-1 accuracy that random guessing would get on the benchmark."""
        folds, samples = self.split.folds, self.dataset.samples
        odds = [
            _retrieval_chance([samples[row] for row in fold.test.tolist()])
            if fold.retrieval
            else 1 / len({samples[row].writer for row in fold.train.tolist()})
            for fold in folds
        ]
        return float(np.average(odds, weights=[len(fold.test) for fold in folds]))


def _retrieval_chance(tested: Sequence[Sample]) -> float:
    """Return how often a random sample from another page is by a query's writer."""
    writers, pages = Counter(map(by_writer, tested)), Counter(map(by_unique_page, tested))
    excluded = (pages[by_unique_page(sample)] for sample in tested)
    return fmean(
        (writers[sample.writer] - own) / (len(tested) - own)
        for sample, own in zip(tested, excluded, strict=True)
    )


def load_benchmark(
    reader: Reader,
    protocol: Protocol,
    cache: Path,
    name: str | None = None,
    *,
    keep: bool = True,
    loaded: dict[str, Dataset] | None = None,
) -> Benchmark:
    """Load the reader's dataset and split it by the protocol.

    Decoded images are read from the folder `cache`, and written there if `keep` is set. `name` is
    that of the named benchmark which the reader and protocol come from, if any. Calls that share
    the dictionary `loaded` read each dataset once.
    """
    known = {} if loaded is None else loaded

    def load(each: Reader) -> Dataset:
        if (key := each.model_dump_json()) not in known:
            known[key] = load_dataset(each, cache, keep=keep)
        return known[key]

    dataset, named = load(reader), named_benchmarks()[name] if name else None
    if other := protocol.test_dataset:
        dataset = join_datasets(dataset, load(other), (reader, other), cache, keep=keep)
    return Benchmark(dataset, split_dataset(dataset, protocol, reader), named)
