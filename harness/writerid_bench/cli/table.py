"""The `table` command, which prints a table for a paper as Markdown, LaTeX or CSV."""

from typing import Annotated, Literal

import typer

from writerid_bench.cli.options import WorkspaceOption
from writerid_bench.cli.output import print_csv, print_line, print_message
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE


def table(
    entries: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ENTRY]...",
            help="The entries to show as rows, in order. Each is a name or SWEEP/ENTRY. "
            "Default: all.",
        ),
    ] = None,
    sweep_names: Annotated[
        list[str] | None,
        typer.Option(
            "--sweep", metavar="NAME", help="Show the benchmark of this sweep. Can be repeated."
        ),
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD",
            help="Show this score, such as top5. Can be repeated. Default: top1, and also map "
            "in retrieval.",
        ),
    ] = None,
    under: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Show scores under this test warp or condition, or `standard` or `none`. Can "
            "be repeated.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="ENTRY", help="Add each row's difference from this entry.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Rename an entry or a dataset in the table."),
    ] = None,
    caption: Annotated[
        str, typer.Option(metavar="TEXT", help="The table's caption.")
    ] = "Writer identification.",
    label: Annotated[
        str,
        typer.Option(
            metavar="KEY", help="The label for references to the table, such as tab:main."
        ),
    ] = "",
    intervals: Annotated[bool, typer.Option(help="Show the 95% intervals.")] = True,
    format: Annotated[
        Literal["markdown", "latex", "csv"], typer.Option(help="The output format.")
    ] = "markdown",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Print a table for a paper, with datasets side by side."""
    from writerid_bench.reports.leaderboard.latex import latex_tables
    from writerid_bench.reports.leaderboard.paper_scores import Choice, choose
    from writerid_bench.reports.leaderboard.paper_table import PaperTable
    from writerid_bench.reports.leaderboard.table import tables_of
    from writerid_bench.reports.leaderboard.text_table import markdown_table
    from writerid_bench.workspace.workspace import Workspace

    (opened := Workspace(workspace)).require()
    if not (tables := tables_of(opened)):
        raise InputError("There is no sweep to make a table of. Run one first.")
    choice = Choice(entries or (), sweep_names or (), score or (), under or ())
    names, benchmarks = choose(tables, choice)
    paper = PaperTable(names, benchmarks, baseline, rename or (), caption, label, intervals)
    if format == "csv":
        lines = paper.csv_lines()
        print_csv(list(lines[0]), lines)
        print_message("\n".join(paper.benchmark_notes()))
    elif format == "latex":
        print_line(latex_tables([paper.text()], for_paper=True).rstrip())
    else:
        print_line(markdown_table(paper.text()))
