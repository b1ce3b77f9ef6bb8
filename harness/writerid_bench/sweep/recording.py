"""The record that a workspace keeps of a plan."""

from writerid_bench.results.record import (
    BenchmarkRecord,
    ConfigurationRecord,
    EntryRecord,
    SweepRecord,
    TrialRecord,
)
from writerid_bench.sweep.plan import Configuration, Plan


def record_of(plan: Plan) -> SweepRecord:
    sweep, dataset, split = plan.sweep, plan.benchmark.dataset, plan.benchmark.split
    used = [sample.writer for sample in dataset.samples if sample.writer not in split.left_out]
    benchmark = BenchmarkRecord(
        name=plan.benchmark.name,
        dataset=dataset.title,
        fingerprint=dataset.fingerprint,
        split=split.name,
        folds=len(split.folds),
        pages=split.pages,
        samples=len(used),
        writers=len(set(used)),
        skipped=dataset.skipped,
        left_out=split.left_out,
    )
    entries = [
        EntryRecord(
            name=entry.name,
            method=entry.method,
            configurations=[_record_of(plan, each) for each in plan.configurations[entry.name]],
        )
        for entry in sweep.methods
    ]
    return SweepRecord(
        name=sweep.name,
        benchmark=benchmark,
        seeds=sweep.seeds,
        test_warps=sweep.test_warp,
        entries=entries,
    )


def _record_of(plan: Plan, configuration: Configuration) -> ConfigurationRecord:
    trials = [
        TrialRecord(
            key=trial.key,
            fold=trial.fold,
            seed=trial.seed,
            results=[trial.result_id(warp) for warp in plan.sweep.test_warp],
        )
        for trial in plan.trials_of(configuration)
    ]
    return ConfigurationRecord(
        key=configuration.key, params=configuration.params, label=configuration.label, trials=trials
    )
