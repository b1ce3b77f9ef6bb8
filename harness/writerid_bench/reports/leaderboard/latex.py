"""Writing a table as LaTeX that fits a page at its natural size, with no package.

Sizes are estimated from above, in em and in lines, so they hold at any size of type. A table that
is too wide is split into parts, one under another, and one that is too long goes on in a new float.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched, groupby

from writerid_bench.reports.formatting import LATEX_ESCAPES, for_latex
from writerid_bench.reports.leaderboard.text_table import Cell, TextTable

PREAMBLE = r"""% For \input. It needs no package, and looks best with booktabs and graphicx.
% Other scripts print as code points, unless you first define \nonlatin{text}{code points}.
\providecommand{\nonlatin}[2]{[#2]}
\providecommand{\toprule}{\hline}
\providecommand{\midrule}{\hline}
\providecommand{\bottomrule}{\hline}
\ifdefined\cmidrule\else\def\cmidrule(#1)#2{\cline{#2}}\fi
\providecommand{\fitwidth}[1]{\sbox0{#1}\ifdim\wd0>\linewidth
  \ifdefined\resizebox\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\else\usebox0\fi}
"""

# The least room that the article class has for \small type, at 10, 11 or 12 points.
PAGE_WIDTH, COLUMN_WIDTH, PAGE_LINES = 35.5, 24.5, 39
COLUMN_GAP, MAX_HEADING_WIDTH = 0.8, 12
NAME_WIDTHS = (12, 9, 6.5)
"""The widths at which words may wrap. A narrower one is used only if it saves a split."""
BOLD, SCRIPT_SIZE, NOTE_SIZE = 1.16, 0.87, 0.85
CHARACTER_WIDTHS = {
    **dict.fromkeys("il.,:;!'", 0.28),
    **dict.fromkeys(" -fj", 0.34),
    **dict.fromkeys("()[]Irst", 0.4),
    **dict.fromkeys("0123456789/*acegoz\N{EN DASH}\N{DAGGER}", 0.5),
    **dict.fromkeys("bdhknpquvxy_", 0.56),
    **dict.fromkeys("%mMW\N{EM DASH}", 1.03),
}
OTHER_WIDTH, CODE_POINT_WIDTH = 0.8, 4.6
MAX_WAITING_FLOATS = 16
"""How many floats come between two page breaks. LaTeX stops if too many wait for a page."""
LATIN_WORD = re.compile("([!-~\u00c0-\u017f]+)")


def latex_tables(tables: Iterable[TextTable], *, for_paper: bool = False) -> str:
    r"""Return tables as a file for `\input`, in floats that each fit a page.

    `for_paper` puts intervals under their scores if a table is too wide otherwise, and lets a wide
    table span both columns of a two-column page.
    """
    floats = (each for table in tables for each in _floats(table, for_paper))
    runs = map("\n".join, batched(floats, MAX_WAITING_FLOATS))
    return f"{PREAMBLE}\n" + "\\clearpage\n".join(runs)


def _floats(table: TextTable, for_paper: bool) -> Iterator[str]:
    layouts = [_Layout(table, False, NAME_WIDTHS[0])]
    layouts += [_Layout(table, for_paper, name_width) for name_width in NAME_WIDTHS]
    layout = min(layouts, key=lambda each: len(each.column_parts()))
    wide = layout.width(range(len(table.headings))) > COLUMN_WIDTH
    environment = "table*" if for_paper and wide else "table"
    room = PAGE_LINES - _height(f"Table 10: {table.caption} (continued)", PAGE_WIDTH) - 1
    note_height = NOTE_SIZE * _height(table.note, PAGE_WIDTH) + 1
    blocks = [
        (f"\\fitwidth{{{layout.tabular(lines, columns)}}}", layout.height(lines, columns))
        for columns in layout.column_parts()
        for lines in layout.line_parts(columns, max(room - note_height, PAGE_LINES / 2))
    ]
    note = f"\\parbox{{\\linewidth}}{{\\footnotesize {_escaped(table.note)}}}"
    blocks += [(note, note_height)] * bool(table.note)
    for number, page in enumerate(_packed(blocks, lambda some: sum(it[1] for it in some) <= room)):
        caption = _escaped(table.caption) + " (continued)" * (number > 0)
        label = f"\\label{{{table.label}}}" if table.label and not number else ""
        body = "\n\n".join(f"\\smallskip{block}" for block, _ in page)
        yield (
            f"\\begin{{{environment}}}[htbp]\n"
            f"\\centering\\small\\setlength{{\\tabcolsep}}{{{COLUMN_GAP / 2}em}}\n"
            f"\\caption{{{caption}}}{label}\n{body}\n\\end{{{environment}}}\n"
        )


_Line = tuple[int, list[Cell]]
"""The number of a line's section, and its cells."""


@dataclass(frozen=True)
class _Layout:
    """Measures and writes parts of a table. A part is some lines and some columns' numbers."""

    table: TextTable
    stacked: bool
    """Whether each interval stands under its score, rather than after it."""
    name_width: float

    def column_parts(self) -> list[list[int]]:
        """Split the columns into parts that fit the page. A group stays whole if it can."""
        names = list(range(self.table.names))

        def joined(runs: Iterable[list[int]]) -> list[int]:
            return names + [column for run in runs for column in run]

        def fits(runs: Iterable[list[int]]) -> bool:
            return self.width(joined(runs)) <= PAGE_WIDTH

        runs = []
        for group, columns in self._groups(range(len(names), len(self.table.headings))):
            runs += [columns] if group and fits([columns]) else [[each] for each in columns]
        return list(map(joined, _packed(runs, fits)))

    def line_parts(self, columns: Sequence[int], room: float) -> Iterator[list[_Line]]:
        """Split the lines into parts that are at most `room` high.

        After the first columns, names are brief, and a line with nothing to show is left out.
        """
        lines = [(at, line) for at, section in enumerate(self.table.sections) for line in section]
        if (names := self.table.names) not in columns:
            lines = [
                (section, [replace(cell, text=cell.brief or cell.text) for cell in line])
                for section, line in lines
                if any(line[at].text for at in columns[names:])
            ]
        return _packed(lines, lambda some: self.height(some, columns) <= room)

    def width(self, columns: Iterable[int]) -> float:
        """Return the width of those columns side by side."""
        return sum(self._group_width(*each) + COLUMN_GAP for each in self._groups(columns))

    def height(self, lines: Sequence[_Line], columns: Sequence[int]) -> float:
        """Return a part's height, with its headings and rules."""
        groups = max(_height(it[0], self._group_width(*it)) for it in self._groups(columns))
        headings = max(_height(self.table.headings[at].text, self._limit(at)) for at in columns)
        body = sum(max(self._cell_height(line[at], at) for at in columns) for _, line in lines)
        return groups + headings + body + 2.5

    def tabular(self, lines: Sequence[_Line], columns: Sequence[int]) -> str:
        """Return a part's `tabular` environment."""
        headings = self.table.headings
        top = _row(self._cell(Cell(headings[at].text), at) for at in columns)
        sections = [
            "".join(self._line(line, columns) for _, line in section)
            for _, section in groupby(lines, lambda line: line[0])
        ]
        body = "\\midrule\n".join([self._group_headings(columns) + top, *sections])
        alignments = "".join("l" if headings[at].words else "r" for at in columns)
        return (
            f"\\begin{{tabular}}{{{alignments}}}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}"
        )

    def _groups(self, columns: Iterable[int]) -> Iterator[tuple[str, list[int]]]:
        for group, members in groupby(columns, lambda at: self.table.headings[at].group):
            yield group, list(members)

    def _group_headings(self, columns: Sequence[int]) -> str:
        cells, rules, last = [], "", 0
        for group, members in self._groups(columns):
            text = _wrapped(group, self._group_width(group, members), "b", "centering")
            cells.append(f"\\multicolumn{{{len(members)}}}{{c}}{{{text}}}" * bool(group))
            cells += [""] * (len(members) - 1) * (not group)
            rules += f"\\cmidrule(lr){{{last + 1}-{last + len(members)}}}" * bool(group)
            last += len(members)
        return f"{_row(cells)}{rules}\n" if rules else ""

    def _group_width(self, group: str, columns: Sequence[int]) -> float:
        below = sum(self._column_widths[at] + COLUMN_GAP for at in columns) - COLUMN_GAP
        return max(below, min(_width(group), MAX_HEADING_WIDTH))

    @cached_property
    def _column_widths(self) -> list[float]:
        columns = zip([Cell(it.text) for it in self.table.headings], *self.table.lines, strict=True)
        widths = (max(map(self._cell_width, cells)) for cells in columns)
        return [min(width, self._limit(at)) for at, width in enumerate(widths)]

    def _limit(self, at: int) -> float:
        return self.name_width if self.table.headings[at].words else MAX_HEADING_WIDTH

    def _cell_width(self, cell: Cell) -> float:
        text = _width(cell.text) * (BOLD if cell.bold else 1)
        interval = _width(f"({cell.interval_text}) ") if cell.interval else 0
        return max(text, SCRIPT_SIZE * interval) if self.stacked else text + interval

    def _cell_height(self, cell: Cell, at: int) -> int:
        return _height(cell.text, self._limit(at)) + bool(self.stacked and cell.interval)

    def _line(self, line: list[Cell], columns: Sequence[int]) -> str:
        scores = _row(self._cell(line[at], at) for at in columns)
        intervals = [line[at].interval_text for at in columns]
        if not (self.stacked and any(intervals)):
            return scores
        below = _row(it and f"{{\\scriptsize ({for_latex(it)})}}" for it in intervals)
        return scores.removesuffix("\n") + "[-0.2em]\n" + below

    def _cell(self, cell: Cell, at: int) -> str:
        text = _wrapped(cell.text, self._limit(at), "b" if self.stacked else "t", "raggedright")
        text = f"\\textbf{{{text}}}" if cell.bold else text
        inline = cell.interval and not self.stacked
        return f"{text} ({for_latex(cell.interval_text)})" if inline else text


def _packed[T](items: Iterable[T], fits: Callable[[list[T]], bool]) -> Iterator[list[T]]:
    """Yield runs of the items, each as long as `fits` allows, and of at least one item."""
    run: list[T] = []
    for item in items:
        if run and not fits([*run, item]):
            yield run
            run = []
        run.append(item)
    yield run


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + " \\\\\n"


def _width(text: str) -> float:
    return sum(
        CHARACTER_WIDTHS.get(it, OTHER_WIDTH)
        if it.isascii() or it in LATEX_ESCAPES
        else CODE_POINT_WIDTH
        for it in text
    )


def _height(text: str, width: float) -> int:
    """Return the lines that a text takes. Wrapping wastes about a word of each."""
    needed = _width(text)
    return int(needed > 0) if needed <= width else math.ceil(needed / (width - 2.5))


def _wrapped(text: str, width: float, anchor: str, alignment: str) -> str:
    if _width(text) <= width:
        return for_latex(text)
    content = f"\\{alignment}\\strut {_escaped(text, width)}\\strut"
    return f"\\parbox[{anchor}]{{{width:.1f}em}}{{{content}}}"


def _escaped(text: str, width: float = MAX_HEADING_WIDTH) -> str:
    """Escape text, and let a line break within any word that is wider than `width`."""
    runs = [""]
    for piece in LATIN_WORD.split(text):
        if LATIN_WORD.fullmatch(piece) and _width(piece) > width:
            runs[-1] += piece[0]
            runs += piece[1:]
        else:
            runs[-1] += piece
    return "\\allowbreak{}".join(map(for_latex, runs))
