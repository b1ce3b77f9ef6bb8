"""A workspace's results summarised over folds and seeds, for `results --by configuration`."""

from collections.abc import Iterator
from math import fsum

from writerid_bench.evaluation.metrics import FURTHER_SCORES, further_scores, reported_validation
from writerid_bench.evaluation.result_rows import ResultRow
from writerid_bench.evaluation.selection import FoldResults, Scoreboard
from writerid_bench.evaluation.statistics import WriterIndex, estimate
from writerid_bench.imaging.conditions import warp_and_condition
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.workspace.records import EntryRecord
from writerid_bench.workspace.workspace import Workspace

CONFIGURATION_FIELDS = [
    *("sweep", "benchmark", "entry", "method", "params", "test_warp", "condition", "shots"),
    *("folds", "complete", "seeds", "folds_won", "recommended", "n_test"),
    *("top1", "top1_low", "top1_high", "top1_seed_sd", "seeds_unmeasured", "top5", "val_top1"),
    *FURTHER_SCORES,
    *("fit_seconds", "current_code"),
]


def configuration_rows(workspace: Workspace, *, controls: bool = False) -> list[ResultRow]:
    """Return a row for each configuration and test warp or condition that has a finished fold."""
    rows: list[ResultRow] = []
    for record in sorted(workspace.records(), key=lambda it: (it.sweep, it.benchmark.shots or 0)):
        board = Scoreboard(record, workspace)
        for entry in [*record.entries, record.control] if controls else record.entries:
            rows += _rows_of(board, entry)
    return [{field: row.get(field) for field in CONFIGURATION_FIELDS} for row in rows]


def _rows_of(board: Scoreboard, entry: EntryRecord) -> Iterator[ResultRow]:
    record = board.record
    winners, recommended = board.winners(entry).values(), board.recommended(entry)
    for configuration in entry.configurations:
        for at, tested in enumerate([NO_WARP] if entry is record.control else record.test_warps):
            if not (found := board.of_configuration(configuration, at)).folds:
                continue
            warp, condition = warp_and_condition(tested)
            yield _pooled(found) | {
                "sweep": record.sweep,
                "shots": record.benchmark.shots,
                "benchmark": record.benchmark.name,
                "entry": entry.name,
                "method": entry.method,
                "params": configuration.params,
                "test_warp": warp.model_dump(),
                "condition": condition,
                "seeds": len({trial.seed for trial in configuration.trials}),
                "folds_won": sum(winner is configuration for winner in winners),
                "recommended": configuration is recommended,
            }


def _pooled(found: FoldResults) -> ResultRow:
    writers = WriterIndex(found.folds)
    top1 = estimate(tally := writers.tally(found.folds))
    return further_scores(found.results) | {
        "folds": len(found.folds),
        "complete": found.complete,
        "n_test": int(tally.sizes.sum()),
        **{"top1": top1.mean, "top1_low": top1.low, "top1_high": top1.high},
        "top1_seed_sd": tally.seed_sd,
        "seeds_unmeasured": tally.seeds_unmeasured,
        "top5": writers.tally(found.folds, top=5).accuracy,
        "val_top1": reported_validation(found.results),
        "fit_seconds": fsum(result.info.fit_seconds for result in found.results),
        "current_code": all(result.info.code.is_current for result in found.results),
    }
