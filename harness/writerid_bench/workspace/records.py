"""A sweep's record: its entries, and the ids of the results that each is made of."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from writerid_bench.data.samples import Filtered, Skipped
from writerid_bench.imaging.conditions import WarpOrCondition
from writerid_bench.stored import Frozen, Stored


def point_name(name: str, shots: int | None) -> str:
    """Return the name of a sweep or an entry at one point of a learning curve, as in `svm@5`."""
    return f"{name}@{shots}" if shots else name


def curve_name(point: str) -> str:
    """Return a name without the shots that `point_name` has added."""
    return re.sub(r"@\d+$", "", point)


class PublishedRecord(Frozen):
    """A published top-1 accuracy on the benchmark, with its source."""

    method: str
    top1: float
    source: str
    protocol: str


class BenchmarkRecord(Frozen):
    """The data and the split that a sweep ran on."""

    key: str
    """The key of the data and the folds. Results can be compared only if they share it."""
    name: str
    dataset: str
    fingerprint: str
    split: str
    folds: int
    pages: str
    lists_unused: bool = False
    retrieval: bool
    """Whether the tested writers are new ones, whose samples are matched with each other."""
    strangers: int = 0
    """The number of test samples by strangers, which is 0 unless the benchmark is open-set."""
    chance: float
    samples: int
    writers: int
    filtered: list[Filtered]
    skipped: list[Skipped]
    left_out: dict[str, str]
    """The reason for each writer who is in no fold."""
    published: list[PublishedRecord]
    shortfall: str | None
    """What this copy of the data lacks of the named benchmark."""
    settings: dict[str, Any]
    """The sweep file's `dataset` and `protocol`, to read and split the data again."""
    notes: tuple[str, ...] = ()
    """Sentences on how the dataset was read. They may name its columns and samples."""
    test_key: str | None = None
    """The key of each fold's test samples and candidate writers. Version 0.1.0 recorded none."""
    samples_per_writer: float | None = None
    """The mean number of training samples. Version 0.1.0 recorded none."""

    @property
    def shots(self) -> int | None:
        """The most training samples per writer, if the protocol limits them."""
        shots: int | None = self.settings.get("protocol", {}).get("shots")
        return shots

    @property
    def datasets(self) -> list[str]:
        """The title of the dataset, and then that of any other dataset that it is tested on."""
        across = self.settings.get("protocol", {}).get("test_dataset")
        return self.dataset.split(" to ", 1) if across else [self.dataset]

    def pairs_with(self, other: "BenchmarkRecord") -> bool:
        """Return whether both test the same samples, whatever they train on."""
        return self.key == other.key or (bool(self.test_key) and self.test_key == other.test_key)


class TrialRecord(Frozen):
    """A trial as its sweep's record lists it: only keys, which outlive the method's code."""

    key: str
    fold: int
    seed: int
    results: list[str]
    """An id for each of the sweep's test warps."""
    place: int = 0
    """The trial's position in its entry's plan, which breaks ties within a fold."""


class ConfigurationRecord(Frozen):
    """A configuration's parameters, and its trials over all folds and seeds."""

    key: str
    params: dict[str, Any]
    label: str
    """The values that tell it from the entry's other configurations."""
    trials: list[TrialRecord]


class Pruned(Stored):
    """A configuration that was stopped early in one fold. It has no results, and is not ranked."""

    label: str
    fold: int
    curve: dict[int, float]
    """Its validation top-1 by epoch."""
    seconds: float


class EntryRecord(Frozen):
    """One item of a sweep's `methods` list, with the configurations that it has tried."""

    name: str
    method: str
    configurations: list[ConfigurationRecord]
    adaptive: bool = False
    """Whether each fold decides for itself which configurations it finishes."""
    searching: tuple[int, ...] = ()
    """The folds whose search has more configurations to sample."""
    pruned: tuple[Pruned, ...] = ()

    def trials(self) -> Iterator[TrialRecord]:
        """Yield the trials of all the entry's configurations."""
        for configuration in self.configurations:
            yield from configuration.trials


class SweepRecord(Stored):
    """A sweep as it last ran. Selection, MLflow and the leaderboard derive from this record."""

    name: str
    benchmark: BenchmarkRecord
    seeds: list[int]
    test_warps: list[WarpOrCondition]
    """The sweep's warps, of which there is at least one, and then its test conditions."""
    entries: list[EntryRecord]
    control: EntryRecord
    """The `pen_and_paper` control, with one seed. Its only test warp, number 0, is no warp."""
    curve: str | None = None
    """The name of the sweep whose grid of shots this record is one point of."""
    resolved: dict[str, Any] | None = None
    """The sweep file with defaults filled in, paths included. Version 0.1.0 recorded none."""

    @property
    def sweep(self) -> str:
        """The sweep's name, which all the points of a learning curve share."""
        return self.curve or self.name

    def trials(self) -> list[TrialRecord]:
        """Return the entries' trials, each once. The control's are not among them."""
        return list({t.key: t for entry in self.entries for t in entry.trials()}.values())

    def description(self) -> str:
        """Describe the sweep's benchmark, with whatever was left out of it."""
        benchmark = self.benchmark
        lines = [
            f"{self.name} on {benchmark.name}: "
            f"{benchmark.samples:,} samples by {benchmark.writers:,} writers",
            *benchmark.notes,
            *map(str, benchmark.filtered),
        ]
        if benchmark.lists_unused:
            lines.append(
                "The dataset's own split is not used. For that, set protocol.split: given."
            )
        skipped = [f"{each.path} ({each.reason})" for each in benchmark.skipped]
        left_out = [f"{writer} ({reason})" for writer, reason in benchmark.left_out.items()]
        for title, items in (("Images", skipped), ("Writers", left_out)):
            if items:
                more = "; and more, listed in the sweep's record" if len(items) > 3 else ""
                lines.append(f"{title} left out: {len(items):,}: {'; '.join(items[:3])}{more}")
        return "\n".join(lines)


class Failure(Stored):
    """Why a trial has no results."""

    traceback: str
    retryable: bool = Field(False, exclude=True)
    """Whether a worker or node was lost, so that another try may succeed. It is not stored."""

    @property
    def reason(self) -> str:
        """The last line of the traceback."""
        return self.traceback.strip().splitlines()[-1]
