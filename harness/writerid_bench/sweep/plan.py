"""The plan: every trial of a sweep, with the keys that its results will have."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from writerid_bench.data.dataset import load_dataset
from writerid_bench.data.readers.base import FolderReader
from writerid_bench.errors import InputError
from writerid_bench.evaluation.trial import TrialRun
from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.methods import weights
from writerid_bench.methods.base import Method
from writerid_bench.protocols.benchmark import Benchmark
from writerid_bench.protocols.protocol import make_split
from writerid_bench.results.provenance import Code
from writerid_bench.results.workspace import Workspace
from writerid_bench.sweep.model import Entry, Sweep
from writerid_bench.sweep.sources import find_source


@dataclass(frozen=True)
class Configuration:
    method: Method
    entry: str
    label: str
    """The values that tell it from the entry's other configurations."""
    files: Mapping[str, Path]
    """Its pretrained files. Only a dry run leaves out those that are not cached."""
    source: str | None
    """The key of the trial whose model it starts from."""

    @cached_property
    def params(self) -> dict[str, Any]:
        return self.method.model_dump(mode="json")

    @cached_property
    def code(self) -> Code:
        return Code.of(type(self.method).__module__, TrialRun.__module__)

    @cached_property
    def key(self) -> str:
        files = {name: weights.content_key(path) for name, path in self.files.items()}
        return key_of(self.method.name, self.params, self.code.key, files, self.source)


@dataclass(frozen=True)
class Trial:
    key: str
    configuration: Configuration
    fold: int
    seed: int

    def __str__(self) -> str:
        named = f"{self.configuration.entry} {self.configuration.label}".rstrip()
        return f"{named}, fold {self.fold}, seed {self.seed}"

    def result_id(self, warp: Warp) -> str:
        return key_of(self.key, warp)


@dataclass(frozen=True)
class Plan:
    sweep: Sweep
    benchmark: Benchmark
    configurations: dict[str, list[Configuration]]
    """By entry."""

    def trials_of(self, configuration: Configuration) -> list[Trial]:
        key = self.benchmark.key, configuration.key
        return [
            Trial(key_of(key, fold, seed), configuration, fold, seed)
            for fold in range(len(self.benchmark.split.folds))
            for seed in self.sweep.seeds
        ]

    @cached_property
    def trials(self) -> list[Trial]:
        """Each once, though entries may share them."""
        distinct: dict[str, Configuration] = {}
        for configurations in self.configurations.values():
            for configuration in configurations:
                distinct.setdefault(configuration.key, configuration)
        return [trial for each in distinct.values() for trial in self.trials_of(each)]


def make_plan(sweep: Sweep, workspace: Workspace, *, dry: bool = False) -> Plan:
    """Read and split the data, and fetch weights. A dry plan writes and fetches nothing."""
    reader = sweep.dataset
    if isinstance(reader, FolderReader) and workspace.root.is_relative_to(reader.path):
        raise InputError(
            f"The workspace {workspace.root} is inside the dataset's folder, which is never "
            "written to. Choose another --workspace."
        )
    if not dry:
        workspace.create()
    dataset = load_dataset(reader, workspace.images, keep=not dry)
    split = make_split(dataset.samples, sweep.protocol)
    benchmark = Benchmark(dataset, split)
    locate = weights.cached if dry else weights.fetch

    def configuration(method: Method, entry: Entry) -> Configuration:
        if split.shots:
            method = method.model_copy(update={"refit": False})
        varied = dict.fromkeys(str(axis.place[0]) for axis in entry.space.axes)
        label = " ".join(f"{name}={_shown(getattr(method, name))}" for name in varied)
        files = {name: locate(file) for name, file in method.pretrained_files().items()}
        found = {name: path for name, path in files.items() if path}
        source = method.source()
        start = find_source(source, method, benchmark, workspace) if source else None
        return Configuration(method, entry.name, label, found, start)

    configurations = {}
    for entry in sweep.methods:
        planned = (configuration(method, entry) for method in entry.configurations(sweep.search))
        configurations[entry.name] = list({each.key: each for each in planned}.values())
    return Plan(sweep, benchmark, configurations)


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return "+".join(map(_shown, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
