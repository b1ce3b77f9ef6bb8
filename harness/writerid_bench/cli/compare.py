"""`compare`."""

from pathlib import Path

from pydantic_core import to_jsonable_python

from writerid_bench.cli.output import print_json, print_table, printable
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.evaluation.statistics import ALPHA
from writerid_bench.reports.comparison import Comparison, compare
from writerid_bench.reports.formatting import percent, points, points_with_interval
from writerid_bench.workspace.workspace import Workspace

WRITERS_SHOWN = 5
GAP = "A - B (95% interval)"


def print_comparison(root: Path, a: str, b: str, warp: str | None, format: str) -> None:
    workspace = Workspace(root)
    comparison = compare(find_entry(workspace, a), find_entry(workspace, b), warp)
    if format == "json":
        print_json(to_jsonable_python(comparison))
        return
    _print_overall(comparison)
    _print_writers(comparison)
    if comparison.by_length:
        print("\nBy word length. These intervals are not corrected for their number.\n")
        rows = (
            [it.length, it.n, percent(it.a), percent(it.b), points_with_interval(it.difference)]
            for it in comparison.by_length
        )
        print_table(["length", "samples", "A", "B", GAP], rows)


def _print_overall(it: Comparison) -> None:
    for letter, side in (("A", it.a), ("B", it.b)):
        print(printable(f"{letter}: {side.name}{'' if side.current_code else ' (earlier code)'}"))
    print(printable(f"On {it.benchmark}, test warp {it.test_warp}"))
    folds = "" if it.complete else f", in the only folds that both have finished: {it.folds}"
    print(f"{it.n:,} samples by {len(it.by_writer):,} writers{folds}\n")
    rows = [
        [name, percent(a.mean), percent(b.mean), points_with_interval(gap), f"{gap.p:.2g}"]
        for name, a, b, gap in (
            ("top-1", it.a.top1, it.b.top1, it.difference),
            ("top-5", it.a.top5, it.b.top5, it.top5_difference),
        )
    ]
    print_table(["", "A", "B", GAP, "p"], rows)
    if it.difference.p < ALPHA:
        print(f"\n{'A' if it.difference.mean > 0 else 'B'} has the better top-1.")
    else:
        print("\nThe test cannot tell their top-1 apart.")


def _print_writers(it: Comparison) -> None:
    for_a = [gap for gap in it.by_writer if gap.difference > 0]
    for_b = [gap for gap in it.by_writer if gap.difference < 0]
    equal = len(it.by_writer) - len(for_a) - len(for_b)
    print(f"Writers: A is better on {len(for_a):,}, B on {len(for_b):,}, neither on {equal:,}.")
    if widest := for_a[:WRITERS_SHOWN] + for_b[-WRITERS_SHOWN:]:
        print("\nThe widest gaps. --format json has every writer.\n")
        rows = ([g.n, percent(g.a), percent(g.b), points(g.difference), g.writer] for g in widest)
        print_table(["samples", "A", "B", "A - B", "writer"], rows)
