"""The plan: a sweep's benchmark, and each entry's search in each of its folds."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from writerid_bench.errors import InputError
from writerid_bench.evaluation.parts import Corpus
from writerid_bench.keys import key_of
from writerid_bench.methods import weights
from writerid_bench.methods.base import Method
from writerid_bench.methods.lookup import try_declarations
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.protocols.benchmark import Benchmark, load_benchmark
from writerid_bench.results.record import SweepRecord
from writerid_bench.results.workspace import Workspace
from writerid_bench.sweep.configuration import Configuration, Trial, label_of
from writerid_bench.sweep.model import Entry, Sweep
from writerid_bench.sweep.search import FoldSearch
from writerid_bench.sweep.sources import find_source


@dataclass(frozen=True)
class Plan:
    """It grows as an optuna search advances."""

    sweep: Sweep
    benchmark: Benchmark
    folds: Collection[int]
    """Those to run for now."""
    searches: dict[str, list[FoldSearch]]
    """By entry, and then by fold."""
    controls: list[Trial]
    """By fold."""

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.of(self.benchmark.dataset.images, self.benchmark.dataset.samples)

    def requested(self) -> list[Trial]:
        """What is wanted so far in the folds to run. Each once, though entries may share them."""
        searches = (each[fold] for each in self.searches.values() for fold in self.folds)
        trials: dict[str, Trial] = {}
        for trial in (trial for search in searches for trial in search.trials()):
            trials.setdefault(trial.key, trial)
        return list(trials.values())

    def searches_with(self, trial: Trial) -> Iterator[FoldSearch]:
        return (each[trial.fold] for each in self.searches.values() if trial in each[trial.fold])

    def advance(self) -> None:
        """Draw as far as the stored results and failures allow."""
        for search in (search for each in self.searches.values() for search in each):
            search.advance()


def make_plan(
    sweep: Sweep, workspace: Workspace, folds: Collection[int] | None = None, *, dry: bool = False
) -> Plan:
    """Read and split the data, and fetch weights. A dry plan writes and fetches nothing."""
    reader = sweep.dataset
    reader.refuse_to_write(workspace.root, "--workspace")
    if not dry:
        workspace.create()
    benchmark = load_benchmark(
        reader, sweep.protocol, workspace.images, sweep.benchmark, keep=not dry
    )
    every_fold = range(len(benchmark.split.folds))
    if wrong := [fold for fold in folds or () if fold not in every_fold]:
        raise InputError(
            f"--folds {wrong[0]}: the sweep {sweep.name} has folds 0 to {every_fold[-1]}."
        )
    locate = weights.cached if dry else weights.fetch

    earlier = _earlier_params(sweep, workspace)

    def configure(
        name: str, varied: Callable[[Method], list[str]], method: Method
    ) -> Configuration:
        try_declarations(method)
        if benchmark.split.shots:
            method = method.model_copy(update={"refit": False})
        method = method.sized(*benchmark.largest_fit).for_machine(earlier.get(name, ()))
        files = {name: locate(file) for name, file in method.pretrained_files().items()}
        found = {name: path for name, path in files.items() if path}
        source = method.source()
        start = find_source(source, method, benchmark, workspace) if source else None
        return Configuration(method, name, label_of(method, varied(method)), found, start)

    def trial(configuration: Configuration, fold: int, seed: int) -> Trial:
        key = key_of((benchmark.key, configuration.key), fold, seed)
        return Trial(key, configuration, fold, seed)

    def searches(entry: Entry) -> list[FoldSearch]:
        of_entry = partial(configure, entry.name, entry.varied)
        # Under optuna these are not run, but they show a missing file or source before any work.
        listed = list(map(of_entry, entry.configurations(sweep.search)))
        return [
            FoldSearch(sweep, entry, fold, listed, of_entry, trial, workspace)
            for fold in every_fold
        ]

    control = configure(PenAndPaper.name, lambda _: [], PenAndPaper())
    plan = Plan(
        sweep,
        benchmark,
        every_fold if folds is None else sorted(folds),
        {entry.name: searches(entry) for entry in sweep.methods},
        [trial(control, fold, 0) for fold in every_fold],
    )
    plan.advance()
    return plan


def _earlier_params(sweep: Sweep, workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    """The `params` of each entry's configurations when the sweep last ran in this workspace."""
    try:
        record = SweepRecord.read(workspace.record_path(sweep.name))
    except (OSError, InputError):
        # The run replaces a record that is missing or damaged.
        return {}
    return {entry.name: [each.params for each in entry.configurations] for entry in record.entries}
