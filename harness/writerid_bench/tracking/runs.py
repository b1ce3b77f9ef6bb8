"""The names, tags, parameters, metrics and artifacts that a sweep's MLflow runs should have."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from statistics import fmean
from typing import Any

from writerid_bench.evaluation.metrics import (
    accuracy,
    accuracy_by_length,
    further_scores,
    reported_validation,
)
from writerid_bench.evaluation.open_set import open_set_scores
from writerid_bench.evaluation.selection import FoldResults, Scoreboard, standard_results
from writerid_bench.imaging.conditions import Condition, warp_and_condition
from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of, key_of_bytes
from writerid_bench.tracking import tags
from writerid_bench.tracking.client import Files, Metrics
from writerid_bench.trials.fit import CURVE_NAME
from writerid_bench.workspace.records import (
    ConfigurationRecord,
    EntryRecord,
    SweepRecord,
    TrialRecord,
)
from writerid_bench.workspace.results import Result

LONGEST_NAME = 250
LONGEST_VALUE = 5_000
FIT_SECONDS = "fit_seconds"
SHOTS = "shots"


@dataclass(frozen=True)
class WantedRun:
    """What one MLflow run should hold. Metrics and files are computed only when they are needed."""

    identity: str
    name: str
    own_tags: dict[str, str]
    params: dict[str, str]
    results: list[Result]
    """The results whose files are the run's artifacts."""
    own_metrics: Callable[[], Metrics]
    """The metrics of the run's own results."""
    other_files: Callable[[], Files]
    traceback: str
    complete: bool
    means: Metrics = field(default_factory=dict)
    """The means over the standard conditions, whose results belong to other runs."""

    @cached_property
    def content(self) -> str:
        """A key that changes whenever anything that the run shows does."""
        scored = [
            (each.info.id, key_of_bytes(each.ranks.tobytes() + each.validation_ranks.tobytes()))
            for each in self.results
        ]
        return key_of(self.name, self.own_tags, scored, self.traceback, *self.means.items())

    def metrics(self) -> Metrics:
        """Return all the run's metrics."""
        return self.own_metrics() | self.means

    def all_tags(self) -> dict[str, str]:
        """Return the run's tags with its identity, name and error, cut to MLflow's limit."""
        named = {tags.IDENTITY: self.identity, tags.NAME: self.name}
        error = {tags.ERROR: self.traceback[-LONGEST_VALUE:]} if self.traceback else {}
        return _truncated(self.own_tags | named | error)

    def files(self) -> Files:
        """Return all the run's artifacts."""
        results: Files = {f"{tags.RESULTS_FOLDER}/{r.path.name}": r.path for r in self.results}
        traceback: Files = {"traceback.txt": self.traceback.encode()} if self.traceback else {}
        return results | traceback | self.other_files()


def parent_run(board: Scoreboard, children: Iterable[WantedRun]) -> WantedRun:
    """Return the sweep's run. It holds the results that no child does, such as the control's."""
    record, benchmark = board.record, board.record.benchmark
    content = record.model_dump_json().encode()
    carried = {
        result.info.id
        for child in children
        if child.own_tags[tags.KIND] == "configuration"
        for result in child.results
    }
    files: Files = {tags.RECORD_FILE: content}
    if board.failures:
        files[tags.FAILURES_FILE] = tags.Failures(trials=board.failures).model_dump_json().encode()
    return WantedRun(
        identity=tags.sweep_identity(record.name),
        name=record.name[:LONGEST_NAME],
        own_tags=_tags(board, "sweep", board.results.values())
        | dict.fromkeys((tags.RECORD, tags.PLAN), key_of_bytes(content))
        | {
            tags.DONE: str(len(board.results)),
            "writerid.failed": str(len(board.failures)),
            "writerid.samples": str(benchmark.samples),
            "writerid.writers": str(benchmark.writers),
        },
        params={},
        results=[result for key, result in board.results.items() if key not in carried],
        own_metrics=lambda: _control_metrics(board.of_entry(record.control, 0)),
        other_files=lambda: files,
        traceback="".join(dict.fromkeys(f"{each.reason}\n" for each in board.failures.values())),
        complete=all(board.of_entry(entry, 0).complete for entry in record.entries),
    )


def child_runs(board: Scoreboard, *, pictures: bool = False) -> Iterator[WantedRun]:
    """Yield the runs of the entries, then of the configurations, that have a result or a failure.

    A configuration that entries share has one run. With `pictures`, it also holds the trials'
    pictures, which may show handwriting.
    """
    uses = defaultdict(list)
    for entry in board.record.entries:
        for configuration in entry.configurations:
            uses[configuration.key].append((entry, configuration))
        yield from _runs_by_warp(board.under_each_warp(entry), partial(_entry_run, board, entry))
    for shared in uses.values():
        entries, configurations = zip(*shared, strict=True)
        # Adaptive entries may each have finished it in different folds.
        trials = {trial.key: trial for each in configurations for trial in each.trials}
        configuration = configurations[0].model_copy(update={"trials": list(trials.values())})
        by_warp = {
            warp: board.of_configuration(configuration, number)
            for number, warp in enumerate(board.record.test_warps)
        }
        runs = _runs_by_warp(by_warp, partial(_configuration_run, board, entries, configuration))
        yield from (run if pictures else replace(run, other_files=dict) for run in runs)


def _runs_by_warp(
    by_warp: Mapping[Warp, FoldResults], run_of: Callable[[int, FoldResults], WantedRun]
) -> Iterator[WantedRun]:
    """Yield a run for each warp or condition. The first warp's also has the standard means."""
    means: Metrics = {}
    if (standard := standard_results(by_warp)) and standard.complete:
        mean = accuracy(standard.results)
        means = {"test/top1/standard": {0: mean.top1}, "test/top5/standard": {0: mean.top5}}
    for number, scored in enumerate(by_warp.values()):
        if scored.folds or scored.failures:
            yield replace(run_of(number, scored), means={} if number else means)


def entry_plans(record: SweepRecord) -> dict[str, str]:
    """Return each entry's PLAN tag by its identity, also for entries that have no run yet."""
    return {
        tags.entry_identity(record.name, entry, warp): key_of(_planned(entry.trials(), number))
        for entry in record.entries
        for number, warp in enumerate(record.test_warps)
    }


def configuration_name(entry: EntryRecord, configuration: ConfigurationRecord, warp: Warp) -> str:
    """Return the name of a configuration's run for one test warp."""
    return _name(f"{entry.name} {configuration.label or '(fixed)'}", warp)


def _configuration_run(
    board: Scoreboard,
    entries: tuple[EntryRecord, ...],
    configuration: ConfigurationRecord,
    number: int,
    scored: FoldResults,
) -> WantedRun:
    entry, warp, trials = entries[0], board.record.test_warps[number], configuration.trials
    return WantedRun(
        identity=tags.configuration_identity(board.record.name, configuration, warp),
        name=configuration_name(entry, configuration, warp),
        own_tags=_tags(board, "configuration", scored.results)
        | _child_tags(board, entries, trials, number),
        params=_truncated(_params(board.record, entry, warp) | flattened(configuration.params)),
        results=scored.results,
        own_metrics=lambda: _score_metrics(scored) | _curve_metrics(scored),
        other_files=lambda: {
            tags.picture_path(trial, picture.name): picture
            for trial in trials
            if trial.fold in scored.folds
            for picture in board.workspace.pictures(trial.key).glob("*.png")
        },
        traceback=_tracebacks(scored),
        # Adaptive search may ask for a configuration in some folds only.
        complete=len(scored.results) == len(trials),
    )


def _entry_run(
    board: Scoreboard, entry: EntryRecord, number: int, scored: FoldResults
) -> WantedRun:
    winners, warp = board.winners(entry), board.record.test_warps[number]
    # MLflow sorts and plots a parameter as text, so a learning curve needs a metric too.
    shots = {SHOTS: {0: float(board.record.benchmark.shots or 0)}} if board.record.curve else {}
    return WantedRun(
        identity=tags.entry_identity(board.record.name, entry, warp),
        name=_name(entry.name, warp),
        own_tags=_tags(board, "entry", scored.results)
        | _child_tags(board, (entry,), entry.trials(), number)
        | {f"writerid.winner.fold_{fold}": winners[fold].label for fold in scored.folds}
        | ({"writerid.pruned": str(len(entry.pruned))} if entry.adaptive else {}),
        params=_params(board.record, entry, warp),
        results=scored.results,
        own_metrics=lambda: _score_metrics(scored) | shots,
        other_files=dict,
        traceback=_tracebacks(scored),
        complete=scored.complete,
    )


def _tags(board: Scoreboard, kind: str, results: Iterable[Result]) -> dict[str, str]:
    record, benchmark = board.record, board.record.benchmark
    made_with = defaultdict[str, set[str]](set)
    if record.curve:
        made_with |= {tags.CURVE: {record.curve}, tags.CURVE_KEY: {tags.curve_key(record.curve)}}
    for info in (result.info for result in results):
        made_with["writerid.code"].add(info.code.key)
        made_with["writerid.hardware"].add(info.hardware)
        for name, version in info.libraries.items():
            made_with[f"version.{name}"].add(version)
    return {
        tags.KIND: kind,
        tags.SWEEP: record.name,
        "writerid.benchmark": benchmark.name,
        "writerid.dataset": benchmark.dataset,
        "writerid.fingerprint": benchmark.fingerprint,
        "writerid.pages": benchmark.pages,
        "writerid.seeds": str(record.seeds),
    } | {tag: "; ".join(sorted(values)) for tag, values in made_with.items()}


def _child_tags(
    board: Scoreboard, entries: tuple[EntryRecord, ...], trials: Iterable[TrialRecord], warp: int
) -> dict[str, str]:
    planned = _planned(trials, warp)
    elastic, condition = warp_and_condition(board.record.test_warps[warp])
    return {
        "writerid.entry": entries[0].name,
        tags.TEST_WARP: str(elastic),
        tags.CONDITION: condition or "none",
        tags.ENTRIES: " ".join(tags.entry_key(board.record.name, each.name) for each in entries),
        tags.PLAN: key_of(planned),
        tags.DONE: str(sum(each in board.results for each in planned)),
    }


def _planned(trials: Iterable[TrialRecord], warp: int) -> list[str]:
    return [trial.results[warp] for trial in trials]


def _truncated(values: dict[str, str]) -> dict[str, str]:
    return {key: value[:LONGEST_VALUE] for key, value in values.items()}


def _params(record: SweepRecord, entry: EntryRecord, warp: Warp) -> dict[str, str]:
    test_warp = {"alpha": warp.alpha, "sigma": warp.sigma, "strength": round(warp.strength, 3)}
    params: dict[str, Any] = {"method": entry.method, "test_warp": test_warp}
    if isinstance(warp, Condition):
        params["test_condition"] = {"name": str(warp), **warp.capture.model_dump()}
    benchmark = record.benchmark
    if benchmark.shots:
        params[SHOTS] = benchmark.shots
    if len(benchmark.datasets) > 1:
        params["train_dataset"], params["test_dataset"] = benchmark.datasets
    return flattened(params)


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Return nested parameters as MLflow holds them: as text, under dotted names."""
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, str) else json.dumps(value)
    return flat


def _name(subject: str, warp: Warp) -> str:
    ending = f", test warp {warp}" if warp.alpha else ""
    ending = f", condition {warp}"[: LONGEST_NAME // 2] if isinstance(warp, Condition) else ending
    return subject[: LONGEST_NAME - len(ending)] + ending


def _tracebacks(scored: FoldResults) -> str:
    return "\n".join(
        f"Trial {trial.key}, fold {trial.fold}, seed {trial.seed}:\n{failure.traceback}"
        for trial, failure in scored.failures
    )


def _score_metrics(scored: FoldResults) -> Metrics:
    metrics: Metrics = {}
    groups = {f"/fold_{fold}": results for fold, results in scored.folds.items()}
    if scored.complete:
        groups[""] = scored.results
        metrics[FIT_SECONDS] = {0: sum(each.info.fit_seconds for each in scored.results)}
        for name, value in further_scores(scored.results).items():
            metrics[f"test/{name}"] = {0: value}
        for lengths, scores in accuracy_by_length(scored.results).items():
            for top, value in (("top1", scores.top1), ("top5", scores.top5)):
                metrics[f"test/{top}/length_{lengths:02}"] = {0: value}
                metrics.setdefault(f"test/{top}/by_length", {})[lengths.shortest] = value
    for suffix, results in groups.items():
        scores = accuracy(results)
        metrics[f"test/top1{suffix}"] = {0: scores.top1}
        metrics[f"test/top5{suffix}"] = {0: scores.top5}
        if (validation := reported_validation(results)) is not None:
            metrics[f"val/top1{suffix}"] = {0: validation}
        for name, value in open_set_scores(results).items():
            metrics[f"test/{name}{suffix}"] = {0: value}
    return metrics


def _control_metrics(scored: FoldResults) -> Metrics:
    return {"control/top1": {0: accuracy(scored.results).top1}} if scored.complete else {}


def _curve_metrics(scored: FoldResults) -> Metrics:
    """Each fold's training curves, as the mean over the seeds that reached each epoch."""
    metrics: Metrics = {}
    for fold, seeds in scored.folds.items():
        # Version 0.1.0 stored names that make MLflow reject a whole batch.
        for name in filter(CURVE_NAME.fullmatch, seeds[0].info.curves):
            curves = [result.info.curves.get(name, {}) for result in seeds]
            for epoch in curves[0]:
                value = fmean(each[epoch] for each in curves if epoch in each)
                metrics.setdefault(f"epoch/{name}/fold_{fold}", {})[epoch] = value
    return metrics
