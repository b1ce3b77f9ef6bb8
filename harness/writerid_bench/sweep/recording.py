"""The record that a workspace keeps of a plan."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.results.record import (
    BenchmarkRecord,
    ConfigurationRecord,
    EntryRecord,
    PublishedRecord,
    SweepRecord,
    TrialRecord,
)
from writerid_bench.sweep.configuration import Trial
from writerid_bench.sweep.model import Entry
from writerid_bench.sweep.plan import Plan


def record_of(plan: Plan) -> SweepRecord:
    sweep, control = plan.sweep, _configurations(plan.controls, [NO_WARP])
    return SweepRecord(
        name=sweep.name,
        benchmark=_benchmark(plan),
        seeds=sweep.seeds,
        test_warps=sweep.test_warp,
        entries=[_entry(plan, entry) for entry in sweep.methods],
        control=EntryRecord(name=PenAndPaper.name, method=PenAndPaper.name, configurations=control),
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
        chance=benchmark.chance,
        samples=len(used),
        writers=len(set(used)),
        filtered=dataset.filtered,
        skipped=dataset.skipped + split.skipped,
        left_out=split.left_out,
        published=[PublishedRecord(**each.model_dump()) for each in benchmark.published],
        shortfall=benchmark.shortfall,
        settings={name: each.model_dump(mode="json") for name, each in settings.items()},
        notes=tuple(dataset.notes),
    )


def _entry(plan: Plan, entry: Entry) -> EntryRecord:
    searches = plan.searches[entry.name]
    trials = (trial for search in searches for trial in search.trials())
    return EntryRecord(
        name=entry.name,
        method=entry.method,
        configurations=_configurations(trials, plan.sweep.test_warp),
        adaptive=plan.sweep.search.adaptive,
        searching=tuple(search.fold for search in searches if search.draws_left),
        pruned=tuple(search.pruned[key] for search in searches for key in sorted(search.pruned)),
    )


def _configurations(trials: Iterable[Trial], warps: Sequence[Warp]) -> list[ConfigurationRecord]:
    records, configurations = defaultdict(list), {}
    for place, trial in enumerate(trials):
        configurations[key := trial.configuration.key] = trial.configuration
        results = list(map(trial.result_id, warps))
        records[key].append(
            TrialRecord(
                key=trial.key, fold=trial.fold, seed=trial.seed, results=results, place=place
            )
        )
    return [
        ConfigurationRecord(key=key, params=each.params, label=each.label, trials=records[key])
        for key, each in configurations.items()
    ]
