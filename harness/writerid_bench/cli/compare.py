"""The `compare` command, which tests whether one entry is better than another."""

from typing import TYPE_CHECKING, Annotated

import typer

from writerid_bench.cli.options import TableOrJson, WorkspaceOption
from writerid_bench.cli.output import print_json, print_line, print_table
from writerid_bench.files import DEFAULT_WORKSPACE
from writerid_bench.reports.formatting import percent, points, points_with_interval

if TYPE_CHECKING:
    from writerid_bench.reports.comparison import Comparison

WRITERS_SHOWN = 5
GAP = "A - B (95% interval)"


def compare(
    a: Annotated[
        str,
        typer.Argument(
            metavar="A",
            help="An entry's name, SWEEP/ENTRY, or ENTRY@SHOTS for a point of a learning curve.",
        ),
    ],
    b: Annotated[
        str,
        typer.Argument(metavar="B", help="A second entry, which was tested on the same samples."),
    ],
    under: Annotated[
        str | None,
        typer.Option(
            "--test-warp",
            "--condition",
            metavar="NAME",
            help="Compare under a test warp such as 30/5, a test condition such as photo, or "
            "`standard` for the mean over the standard conditions. Default: the weakest "
            "warp that both entries were tested under.",
        ),
    ] = None,
    format: TableOrJson = "table",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Test whether two entries differ in accuracy.

    The output is A's top-1 minus B's on the same test samples, with a 95% interval and a p-value.
    """
    from pydantic_core import to_jsonable_python

    from writerid_bench.evaluation.selection import find_entry
    from writerid_bench.reports.comparison import compare as compare_entries
    from writerid_bench.workspace.workspace import Workspace

    opened = Workspace(workspace)
    comparison = compare_entries(find_entry(opened, a), find_entry(opened, b), under)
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


def _print_overall(it: "Comparison") -> None:
    from writerid_bench.imaging.conditions import STANDARD

    for letter, side in (("A", it.a), ("B", it.b)):
        print_line(f"{letter}: {side.name}{'' if side.current_code else ' (earlier code)'}")
    under = f"condition {it.condition}" if it.condition else f"test warp {it.test_warp}"
    under = "mean over the standard conditions" if it.condition == STANDARD else under
    print_line(f"On {it.benchmark}, {under}")
    folds = "" if it.complete else f", in the only folds that both have finished: {it.folds}"
    print(f"{it.n:,} samples by {len(it.by_writer):,} writers{folds}\n")
    rows = [
        [name, percent(a.mean), percent(b.mean), points_with_interval(gap), f"{gap.p:.2g}"]
        for name, a, b, gap in (
            ("top-1", it.a.top1, it.b.top1, it.difference),
            ("top-5", it.a.top5, it.b.top5, it.top5_difference),
            *((f"named at {at.rate}%", at.a, at.b, at.difference) for at in it.open_set),
        )
    ]
    rows += [
        [f"strangers accepted at {at.rate}%", *map(percent, (at.a_accepted, at.b_accepted)), "", ""]
        for at in it.open_set
        if at.a_accepted is not None and at.b_accepted is not None
    ]
    if it.a.seeds > 1 or it.b.seeds > 1:
        spreads = ["" if side.seed_sd is None else percent(side.seed_sd) for side in (it.a, it.b)]
        rows += [["seeds", f"{it.a.seeds}", f"{it.b.seeds}", "", ""]]
        rows += [["top-1 SD over seeds", *spreads, "", ""]]
    print_table(["", "A", "B", GAP, "p"], rows)
    print("", it.verdict, *it.notes, sep="\n")


def _print_writers(it: "Comparison") -> None:
    for_a = [gap for gap in it.by_writer if gap.difference > 0]
    for_b = [gap for gap in it.by_writer if gap.difference < 0]
    equal = len(it.by_writer) - len(for_a) - len(for_b)
    print(f"Writers: A is better on {len(for_a):,}, B on {len(for_b):,}, neither on {equal:,}.")
    if widest := for_a[:WRITERS_SHOWN] + for_b[-WRITERS_SHOWN:]:
        print("\nThe widest gaps. --format json has every writer.\n")
        rows = ([g.n, percent(g.a), percent(g.b), points(g.difference), g.writer] for g in widest)
        print_table(["samples", "A", "B", "A - B", "writer"], rows)
