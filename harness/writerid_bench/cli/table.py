"""The `table` command, which prints a table for a paper as Markdown, LaTeX or CSV."""

from typing import Annotated, Literal

import typer

from writerid_bench.cli.options import ENTRY_HELP, WorkspaceOption
from writerid_bench.cli.output import print_csv, print_line, print_message
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE


def table(
    entries: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENTRY]...", help=f"The rows, in order. {ENTRY_HELP}"),
    ] = None,
    sweep_names: Annotated[
        list[str] | None,
        typer.Option("--sweep", metavar="NAME", help="A sweep whose benchmark gets columns."),
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A score, such as top5. Default: top1, and any map."),
    ] = None,
    under: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A test warp or condition, or standard, or none."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="ENTRY", help="Add each row's difference from this one.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Another name for an entry or a dataset's heading."),
    ] = None,
    caption: Annotated[
        str, typer.Option(metavar="TEXT", help="The caption.")
    ] = "Writer identification.",
    label: Annotated[str, typer.Option(metavar="KEY", help="A label, such as tab:main.")] = "",
    intervals: Annotated[bool, typer.Option(help="Show the 95% intervals.")] = True,
    format: Annotated[
        Literal["markdown", "latex", "csv"], typer.Option(help="The output.")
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
