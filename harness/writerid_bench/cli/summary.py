"""The table that closes a run."""

import sys

from writerid_bench.cli.output import print_table, printable
from writerid_bench.evaluation.metrics import (
    FURTHER_SCORES,
    accuracy,
    further_scores,
    validation_top1,
)
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.reports.formatting import fine_percent
from writerid_bench.runner import Finished
from writerid_bench.workspace.records import EntryRecord

FAILURES_SHOWN = 5
HEADERS = [
    *("entry", "test warp", "top-1", "top-5", *FURTHER_SCORES.values()),
    *("validation", "folds", "recommended"),
]


def print_summary(finished: Finished) -> None:
    board, record = finished.board, finished.board.record
    print(printable(f"\n{record.name} on {record.benchmark.name}"))
    print(
        f"Test {'retrieval' if record.benchmark.retrieval else 'accuracy'} (%) of each fold's "
        f"validation winner; chance is {fine_percent(record.benchmark.chance)}.\n"
    )
    warps = list(enumerate(record.test_warps))
    rows = [_row(board, entry, *warp) for entry in record.entries for warp in warps]
    control = {"entry": f"{record.control.name} (control)", "recommended": ""}
    rows.append(_row(board, record.control, 0, NO_WARP) | control)
    headers = [header for header in HEADERS if any(row.get(header) for row in rows)]
    print_table(headers, [[row.get(header, "") for header in headers] for row in rows])
    print("\nThe control sees only grey levels: its score comes from pen and paper, not the hand.")
    sys.stdout.flush()
    _print_counts(finished)


def _print_counts(finished: Finished) -> None:
    run_status = finished.run_status
    counts = f"{len(run_status.computed)} run, {finished.cached} cached"
    counts += f", {len(run_status.pruned)} pruned" if run_status.pruned else ""
    counts += f", {len(run_status.failed)} failed" if run_status.failed else ""
    lines = [f"\nTrials: {counts}."]
    for trial, failure in list(run_status.failed.values())[:FAILURES_SHOWN]:
        lines.append(f"  {trial}: {failure.reason}")
    if run_status.failed:
        folder = finished.board.workspace.failure_path("").parent
        lines.append(f"Tracebacks are in MLflow and in {folder}.")
    print(printable("\n".join(lines)), file=sys.stderr)


def _row(board: Scoreboard, entry: EntryRecord, number: int, warp: Warp) -> dict[str, str]:
    standing, recommended = board.of_entry(entry, number), board.recommended(entry)
    scores = {}
    if results := standing.results:
        test, validation = accuracy(results), float(validation_top1(results))
        scores = {"top-1": test.top1, "top-5": test.top5, "validation": validation}
        scores |= {FURTHER_SCORES[name]: value for name, value in further_scores(results).items()}
    note = recommended.label if recommended else ""
    if standing.failures:
        note = f"{note} ({len(standing.failures)} failed)".lstrip()
    return {name: fine_percent(score) for name, score in scores.items()} | {
        "entry": entry.name,
        "test warp": str(warp),
        "folds": f"{len(standing.folds)}/{board.record.benchmark.folds}",
        "recommended": "" if number else note,
    }
