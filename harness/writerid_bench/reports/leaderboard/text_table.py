"""A table of text, as the leaderboard and `table` make it, and its Markdown."""

from dataclasses import dataclass

from writerid_bench.evaluation.statistics import Estimate
from writerid_bench.reports.formatting import for_markdown, percent, points


@dataclass(frozen=True)
class Cell:
    """One value in a table: its text, the number that it sorts by, and any 95% interval."""

    text: str = ""
    sort_key: float | None = None
    interval: Estimate | None = None
    signed: bool = False
    """Whether the value is a difference."""
    bold: bool = False
    brief: str = ""
    """A name without its remarks, for where it is repeated."""

    @property
    def interval_text(self) -> str:
        """The interval's two ends in percent, or an empty string if the cell has no interval."""
        if not (ends := self.interval):
            return ""
        if self.signed:
            return f"{points(ends.low)}, {points(ends.high)}".replace("-", "\N{MINUS SIGN}")
        return f"{percent(ends.low)}\N{EN DASH}{percent(ends.high)}"


@dataclass(frozen=True)
class Heading:
    """A column's heading, and how its cells are laid out."""

    text: str
    group: str = ""
    """The heading above it, which it shares with its neighbours of the same group."""
    words: bool = False
    """Whether the column holds words, which align to the left and may wrap, rather than numbers."""


@dataclass(frozen=True)
class TextTable:
    """A table that is ready to be written as Markdown or LaTeX. All its text is still unescaped."""

    headings: list[Heading]
    sections: list[list[list[Cell]]]
    """The cells by section, line and column. LaTeX draws a rule between sections."""
    caption: str = ""
    note: str = ""
    label: str = ""
    names: int = 1
    """How many columns name a line. They are repeated in each part of a table that is split."""

    @property
    def lines(self) -> list[list[Cell]]:
        """The lines of all sections."""
        return [line for section in self.sections for line in section]


def markdown_table(table: TextTable) -> str:
    """Return a table as Markdown, between its caption and its note if it has those."""

    def shown(cell: Cell) -> str:
        text = f"**{for_markdown(cell.text)}**" if cell.bold else for_markdown(cell.text)
        return f"{text} ({cell.interval_text})" if cell.interval else text

    lines = [
        [for_markdown(": ".join(filter(None, (it.group, it.text)))) for it in table.headings],
        ["---" if heading.words else "---:" for heading in table.headings],
        *(list(map(shown, line)) for line in table.lines),
    ]
    blocks = [
        table.label and f'<a id="{table.label}"></a>',
        table.caption.strip() and f"**{for_markdown(table.caption).strip()}**",
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
        for_markdown(table.note),
    ]
    return "\n\n".join(filter(None, blocks))
