"""A sweep's entries against one of them, in Markdown: paired.py WORKSPACE SWEEP ENTRY"""

import sys
from pathlib import Path
from statistics import fmean

from writerid_bench.evaluation.metrics import accuracy, validation_top1
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.evaluation.statistics import hits_of, paired_difference
from writerid_bench.results.record import SweepRecord
from writerid_bench.results.workspace import Workspace


def main(root: str, sweep: str, baseline: str) -> None:
    workspace = Workspace(Path(root))
    board = Scoreboard(SweepRecord.read(workspace.record_path(sweep)), workspace)
    entries = {entry.name: board.of_entry(entry, 0).results for entry in board.record.entries}
    print("| entry | validation | test | each result | difference (95% interval) | seconds a fit |")
    print("| --- | ---: | ---: | --- | --- | ---: |")
    for name, results in entries.items():
        gap = paired_difference(hits_of(results), hits_of(entries[baseline]))
        cells = [
            name,
            f"{100 * float(validation_top1(results)):.1f}",
            f"{100 * accuracy(results).top1:.1f}",
            ", ".join(f"{100 * accuracy([result]).top1:.1f}" for result in results),
            f"{100 * gap.mean:+.1f} ({100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
            * (name != baseline),
            f"{fmean(result.info.fit_seconds for result in results):.0f}",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
