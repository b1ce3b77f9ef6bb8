"""The MLflow runs that a scoreboard comes to, as plain data."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from writerid_bench.evaluation.selection import Scoreboard, Standing
from writerid_bench.imaging.warp import Warp
from writerid_bench.keys import key_of
from writerid_bench.results.record import ConfigurationRecord, EntryRecord
from writerid_bench.results.result import Result
from writerid_bench.tracking.metrics import Metrics, curves_of, scores_of

KIND = "writerid.kind"


@dataclass(frozen=True)
class Run:
    identity: str
    """The same while the run stands for the same thing. A child's starts with its parent's."""
    name: str
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    files: dict[Path, str] = field(default_factory=dict)
    """Artifacts, each with the folder that it goes in."""
    traceback: str = ""
    complete: bool = False


def parent_run(board: Scoreboard) -> Run:
    record, benchmark = board.record, board.record.benchmark
    tags = _tags(board, "sweep", list(board.results.values())) | {
        "writerid.record": key_of(record),
        "writerid.samples": str(benchmark.samples),
        "writerid.writers": str(benchmark.writers),
    }
    reasons = "".join(dict.fromkeys(f"{each.reason}\n" for each in board.failures.values()))
    complete = all(board.of_entry(entry, 0).complete for entry in record.entries)
    files = {board.workspace.record_path(record.name): ""}
    return Run(key_of(record.name), record.name, tags, {}, {}, files, reasons, complete)


def child_runs(board: Scoreboard) -> Iterator[Run]:
    """Those with something to show. A configuration that entries share has one run."""
    seen = set()
    for number, warp in enumerate(board.record.test_warps):
        for entry in board.record.entries:
            for configuration in entry.configurations:
                standing = board.of_configuration(configuration, number)
                if (configuration.key, warp) not in seen and (standing.folds or standing.failures):
                    seen.add((configuration.key, warp))
                    yield _configuration_run(board, entry, configuration, warp, standing)
            standing = board.of_entry(entry, number)
            if standing.folds or standing.failures:
                yield _entry_run(board, entry, warp, standing)


def _configuration_run(
    board: Scoreboard,
    entry: EntryRecord,
    configuration: ConfigurationRecord,
    warp: Warp,
    standing: Standing,
) -> Run:
    return Run(
        identity=key_of(board.record.name) + key_of(configuration.key, warp),
        name=_name(f"{entry.name} {configuration.label or '(fixed)'}", warp),
        tags=_tags(board, "configuration", standing.results, entry, warp),
        params=_params(entry, warp) | _flat(configuration.params),
        metrics=scores_of(standing) | curves_of(standing),
        files={result.path: "results" for result in standing.results}
        | {
            picture: f"pictures/fold_{trial.fold}/seed_{trial.seed}"
            for trial in configuration.trials
            if trial.fold in standing.folds
            for picture in sorted(board.workspace.pictures(trial.key).glob("*.png"))
        },
        traceback=_tracebacks(standing),
        complete=standing.complete,
    )


def _entry_run(board: Scoreboard, entry: EntryRecord, warp: Warp, standing: Standing) -> Run:
    winners = board.winners(entry)
    chosen = {f"writerid.winner.fold_{fold}": winners[fold].label for fold in standing.folds}
    return Run(
        identity=key_of(board.record.name) + key_of(entry.name, entry.method, warp),
        name=_name(entry.name, warp),
        tags=_tags(board, "entry", standing.results, entry, warp) | chosen,
        params=_params(entry, warp),
        metrics=scores_of(standing),
        files={result.path: "results" for result in standing.results},
        traceback=_tracebacks(standing),
        complete=standing.complete,
    )


def _tags(
    board: Scoreboard,
    kind: str,
    results: list[Result],
    entry: EntryRecord | None = None,
    warp: Warp | None = None,
) -> dict[str, str]:
    record, benchmark = board.record, board.record.benchmark
    tags = {
        KIND: kind,
        "writerid.sweep": record.name,
        "writerid.benchmark": benchmark.name,
        "writerid.dataset": benchmark.dataset,
        "writerid.fingerprint": benchmark.fingerprint,
        "writerid.pages": benchmark.pages,
        "writerid.seeds": json.dumps(record.seeds),
    }
    if entry:
        tags |= {"writerid.entry": entry.name, "writerid.test_warp": str(warp)}
    found: dict[str, set[str]] = {}
    for info in (result.info for result in results):
        versions = {f"version.{name}": version for name, version in info.libraries.items()}
        made_with = {"writerid.code": info.code.key, "writerid.hardware": info.hardware, **versions}
        for tag, value in made_with.items():
            found.setdefault(tag, set()).add(value)
    return tags | {tag: "; ".join(sorted(values)) for tag, values in found.items()}


def _params(entry: EntryRecord, warp: Warp) -> dict[str, str]:
    test_warp = warp.model_dump() | {"strength": round(warp.strength, 3)}
    return _flat({"method": entry.method, "test_warp": test_warp})


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, str) else json.dumps(value)
    return flat


def _name(subject: str, warp: Warp) -> str:
    return f"{subject}, test warp {warp}" if warp.alpha else subject


def _tracebacks(standing: Standing) -> str:
    return "\n".join(
        f"Trial {trial.key}, fold {trial.fold}, seed {trial.seed}:\n{failure.traceback}"
        for trial, failure in standing.failures
    )
