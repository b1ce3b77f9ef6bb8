"""A workspace's results as flat rows: what `results` prints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from writerid_bench.evaluation.metrics import (
    accuracy,
    accuracy_by_length,
    further_scores,
    reported_validation,
)
from writerid_bench.evaluation.open_set import OPEN_SET_SCORES, RATES, decisions
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.imaging.conditions import Condition, warp_and_condition
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.results import OPEN_SET_SCHEMA, SAMPLE_COLUMNS, Result
from writerid_bench.workspace.workspace import Workspace

ResultRow = dict[str, Any]

RESULT_FIELDS = [
    *("id", "sweep", "benchmark", "entry", "method", "params", "test_warp", "fold", "seed"),
    *("selected", "n_test", "top1", "top5", "val_top1", "by_length", "fit_seconds", "current_code"),
    *("balanced_top1", "page_top1", "map", "eer", "auc", "condition", "capture", "cllr"),
    *OPEN_SET_SCORES,
    *(f"threshold_at_{rate}" for rate in RATES),
    *("n_test_strangers", "n_validation_strangers", "shots"),
]
SAMPLE_FIELDS = ["id", *SAMPLE_COLUMNS, *OPEN_SET_SCHEMA.names]


def result_rows(
    workspace: Workspace, *, everything: bool = False, controls: bool = False
) -> list[ResultRow]:
    """Return a row per entry and result. `everything` adds the results that no record lists."""
    rows = []
    for record in sorted(workspace.records(), key=lambda it: _order(workspace, it)):
        board = Scoreboard(record, workspace)
        for entry in [*record.entries, record.control] if controls else record.entries:
            winners = board.winners(entry)
            rows += [
                _row(board.results[each], record, entry.name, winners.get(t.fold) is c)
                for c in entry.configurations
                for t in c.trials
                for each in t.results
                if each in board.results
            ]
    if everything:
        listed = {row["id"] for row in rows}
        others = [result for each, result in workspace.all_results().items() if each not in listed]
        rows += [
            _row(result, None, None, False)
            for result in others
            if controls or result.info.method != PenAndPaper.name
        ]
    return rows


def sample_rows(workspace: Workspace, rows: list[ResultRow]) -> Iterator[ResultRow]:
    """Yield a row for each test sample of the results in `rows`."""
    for result_id, result in workspace.results(row["id"] for row in rows).items():
        for sample in result.test_samples():
            yield {"id": result_id, **sample}


def _order(workspace: Workspace, record: SweepRecord) -> tuple[Path, int]:
    """Keep the workspace's order of sweeps, with a curve's points from the fewest shots up."""
    return workspace.record_path(record.sweep), record.benchmark.shots or 0


def _row(
    result: Result, record: SweepRecord | None, entry: str | None, selected: bool
) -> ResultRow:
    overall, tested = accuracy([result]), result.info.test_warp
    warp, condition = warp_and_condition(tested)
    values = result.info.model_dump(include=set(RESULT_FIELDS)) | {
        "sweep": record and record.sweep,
        "benchmark": record.benchmark.name if record else result.info.benchmark,
        "shots": record.benchmark.shots if record else result.info.shots,
        "entry": entry,
        "test_warp": warp.model_dump(),
        "condition": condition,
        "capture": tested.capture.model_dump() if isinstance(tested, Condition) else None,
        "selected": selected,
        "n_test": overall.n,
        "top1": overall.top1,
        "top5": overall.top5,
        "val_top1": reported_validation([result]),
        "by_length": {f"{at}": vars(each) for at, each in accuracy_by_length([result]).items()},
        "current_code": result.info.code.is_current,
    }
    values |= further_scores([result])
    if acceptance := result.acceptance:
        values["n_test_strangers"] = len(acceptance.test_strangers)
        values["n_validation_strangers"] = len(acceptance.validation_strangers)
        for rate in RATES:
            values[f"threshold_at_{rate}"] = (it := decisions(result, rate)) and it.threshold
    return {field: values.get(field) for field in RESULT_FIELDS}
