"""The table that closes a run."""

import sys

from writerid_bench.cli.output import percent, print_table, printable
from writerid_bench.evaluation.metrics import accuracy, validation_top1
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.results.record import EntryRecord
from writerid_bench.runner import Finished

FAILURES_SHOWN = 5


def print_summary(finished: Finished) -> None:
    board, record = finished.board, finished.board.record
    print(printable(f"\n{record.name} on {record.benchmark.name}"))
    print(
        f"Test accuracy (%) of each fold's validation winner; chance is "
        f"{percent(1 / record.benchmark.writers)}.\n"
    )
    headers = ["entry", "test warp", "top-1", "top-5", "validation", "folds", "recommended"]
    warps = range(len(record.test_warps))
    print_table(headers, [_row(board, entry, warp) for entry in record.entries for warp in warps])
    sys.stdout.flush()

    lines = [f"\nTrials: {finished.computed} run, {finished.cached} cached"]
    lines[0] += f", {len(finished.failed)} failed." if finished.failed else "."
    for trial, failure in finished.failed[:FAILURES_SHOWN]:
        lines.append(f"  {trial}: {failure.reason}")
    if finished.failed:
        lines.append(f"Tracebacks are in MLflow and in {board.workspace.failure_path('').parent}.")
    print(printable("\n".join(lines)), file=sys.stderr)


def _row(board: Scoreboard, entry: EntryRecord, warp: int) -> list[object]:
    standing, recommended = board.of_entry(entry, warp), board.recommended(entry)
    scores = ["", "", ""]
    if standing.folds:
        test, validation = accuracy(standing.results), float(validation_top1(standing.results))
        scores = [percent(test.top1), percent(test.top5), percent(validation)]
    folds = f"{len(standing.folds)}/{board.record.benchmark.folds}"
    note = recommended.label if recommended else ""
    if standing.failures:
        note = f"{note} ({len(standing.failures)} failed)".lstrip()
    return [entry.name, board.record.test_warps[warp], *scores, folds, "" if warp else note]
