"""The plan: a sweep's benchmark, and each entry's search in each of its folds."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from writerid_bench.config.sweep_file import CurveSweep, Entry, Sweep
from writerid_bench.data.dataset import Dataset
from writerid_bench.errors import InputError
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method
from writerid_bench.methods.capture_blind import scaled_for
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.methods.plugins import try_declarations
from writerid_bench.nn import weights
from writerid_bench.planning.fold_search import FoldSearch
from writerid_bench.planning.init_from import find_source
from writerid_bench.protocols.benchmark import Benchmark, load_benchmark
from writerid_bench.protocols.unlabelled import with_unlabelled
from writerid_bench.trials.keys import Configuration, Trial, label_of
from writerid_bench.trials.trial_data import Corpus
from writerid_bench.workspace.records import (
    BenchmarkRecord,
    ConfigurationRecord,
    EntryRecord,
    PublishedRecord,
    SweepRecord,
    TrialRecord,
    curve_name,
)
from writerid_bench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    """A sweep with its data split and its trials listed. An optuna search adds trials to it."""

    sweep: Sweep
    benchmark: Benchmark
    folds: Collection[int]
    """The folds that this run computes."""
    searches: dict[str, list[FoldSearch]]
    """Each entry's search in every fold, by the entry's name."""
    controls: list[Trial]
    """The trial of the pen-and-paper control in every fold."""

    @cached_property
    def corpus(self) -> Corpus:
        """The dataset as the arrays that workers receive."""
        return Corpus.of(self.benchmark.dataset.images, self.benchmark.dataset.samples)

    def requested(self) -> list[Trial]:
        """Return the trials wanted so far in `folds`, each once though entries may share it."""
        searches = (each[fold] for each in self.searches.values() for fold in self.folds)
        trials: dict[str, Trial] = {}
        for trial in (trial for search in searches for trial in search.trials()):
            trials.setdefault(trial.key, trial)
        return list(trials.values())

    def searches_with(self, trial: Trial) -> Iterator[FoldSearch]:
        """Return the searches that a trial belongs to. Several entries may share a trial."""
        return (each[trial.fold] for each in self.searches.values() if trial in each[trial.fold])

    def advance(self) -> None:
        """Let each optuna search draw as many trials as the stored results and failures allow."""
        for search in (search for each in self.searches.values() for search in each):
            search.advance()


def make_plan(
    sweep: Sweep,
    workspace: Workspace,
    folds: Collection[int] | None = None,
    *,
    dry: bool = False,
    loaded: dict[str, Dataset] | None = None,
) -> Plan:
    """Read and split a sweep's data, fetch its weights and list its trials.

    A `dry` plan writes and fetches nothing. Plans that share `loaded` read each dataset once.
    """
    sweep.refuse_to_write(workspace.root, "--workspace")
    if not dry:
        workspace.create()
    benchmark = load_benchmark(
        sweep.dataset,
        sweep.protocol,
        workspace.images,
        sweep.benchmark,
        keep=not dry,
        loaded=loaded,
    )
    if folder := sweep.unlabelled:
        benchmark = with_unlabelled(
            benchmark, sweep.readers, folder, workspace.images, keep=not dry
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
        method = scaled_for(method, benchmark.dataset.images)
        method = method.sized(*benchmark.largest_fit).for_machine(earlier.get(name, ()))
        files = {name: locate(file) for name, file in method.pretrained_files().items()}
        found = {name: path for name, path in files.items() if path}
        source = method.source()
        start = find_source(source, method, benchmark, workspace) if source else None
        return Configuration(method, name, label_of(method, varied(method)), found, start)

    def trial(configuration: Configuration, fold: int, seed: int) -> Trial:
        # Resolution tags and unlabelled images can change a fit, but leave it the same benchmark.
        tags = filter(None, [benchmark.dataset.dpi_key, benchmark.split.folds[fold].unlabelled_key])
        key = key_of((benchmark.key, configuration.key, *tags), fold, seed)
        return Trial(key, configuration, fold, seed, benchmark.dataset.holds_words)

    def searches(entry: Entry) -> list[FoldSearch]:
        of_entry = partial(configure, entry.name, entry.varied)
        # Under optuna these are not run, but they show a missing file or source before any work.
        listed = list(map(of_entry, entry.configurations(sweep.search)))
        if benchmark.split.unvalidated:
            _refuse_to_choose(entry, listed)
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


def _refuse_to_choose(entry: Entry, listed: Sequence[Configuration]) -> None:
    """Raise `InputError` if an entry has a choice to make, which only validation may decide."""
    if entry.space.distributions or len({each.key for each in listed}) > 1:
        raise InputError(
            f"The entry {entry.name} searches over {', '.join(entry.space.varied)}, but a fold has "
            "no validation part to choose by, since each tested writer has only one sample to "
            "train on. Give each parameter one value, or add a third sample for some writers."
        )


def _earlier_params(sweep: Sweep, workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    """The `params` of each entry's configurations when the sweep last ran in this workspace."""
    try:
        record = SweepRecord.read(workspace.record_path(sweep.name))
    except (OSError, InputError):
        # The run replaces a record that is missing or damaged.
        return {}
    return {entry.name: [each.params for each in entry.configurations] for entry in record.entries}


def record_of(plan: Plan) -> SweepRecord:
    """Return the sweep's record, which lists its entries and the ids of their results."""
    sweep, control = plan.sweep, _configurations(plan.controls, [NO_WARP])
    return SweepRecord(
        name=sweep.name,
        benchmark=_benchmark(plan),
        seeds=sweep.seeds,
        test_warps=sweep.test_warps,
        entries=[_entry(plan, entry) for entry in sweep.methods],
        control=EntryRecord(name=PenAndPaper.name, method=PenAndPaper.name, configurations=control),
        curve=curve_name(sweep.name) if isinstance(sweep, CurveSweep) else None,
        resolved=sweep.resolved(),
    )


def _benchmark(plan: Plan) -> BenchmarkRecord:
    sweep, benchmark = plan.sweep, plan.benchmark
    dataset, split = benchmark.dataset, benchmark.split
    unlisted = {each.path for each in split.skipped}
    used = [
        sample.writer
        for sample in dataset.samples
        if sample.writer not in split.left_out and sample.name not in unlisted
    ]
    settings = {"dataset": sweep.dataset, "protocol": sweep.protocol}
    return BenchmarkRecord(
        key=benchmark.key,
        name=benchmark.name,
        dataset=dataset.title,
        fingerprint=dataset.fingerprint,
        split=split.name,
        folds=len(split.folds),
        pages=split.pages,
        lists_unused=split.lists_unused,
        retrieval=split.retrieval,
        strangers=split.strangers,
        chance=benchmark.chance,
        samples=len(used),
        writers=len(set(used) - {dataset.samples[row].writer for row in split.unknown}),
        filtered=dataset.filtered,
        skipped=dataset.skipped + split.skipped,
        left_out=split.left_out,
        published=[PublishedRecord(**each.model_dump()) for each in benchmark.published],
        shortfall=benchmark.shortfall,
        settings={name: each.model_dump(mode="json") for name, each in settings.items()},
        notes=tuple(benchmark.notes()),
        test_key=benchmark.test_key,
        samples_per_writer=benchmark.samples_per_writer,
    )


def _entry(plan: Plan, entry: Entry) -> EntryRecord:
    searches = plan.searches[entry.name]
    trials = (trial for search in searches for trial in search.trials())
    return EntryRecord(
        name=entry.name,
        method=entry.method,
        configurations=_configurations(trials, plan.sweep.test_warps),
        adaptive=plan.sweep.search.adaptive,
        searching=tuple(search.fold for search in searches if search.draws_left),
        pruned=tuple(search.pruned[key] for search in searches for key in sorted(search.pruned)),
    )


def _configurations(trials: Iterable[Trial], warps: Sequence[Warp]) -> list[ConfigurationRecord]:
    records, configurations = defaultdict(list), {}
    for position, trial in enumerate(trials):
        configurations[key := trial.configuration.key] = trial.configuration
        results = list(map(trial.result_id, warps))
        records[key].append(
            TrialRecord(
                key=trial.key, fold=trial.fold, seed=trial.seed, results=results, place=position
            )
        )
    return [
        ConfigurationRecord(key=key, params=each.params, label=each.label, trials=records[key])
        for key, each in configurations.items()
    ]
