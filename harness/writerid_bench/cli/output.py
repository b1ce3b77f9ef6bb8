"""Tables, JSON and CSV on standard output, in which users' text stays text."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from writerid_bench.spreadsheets import write_csv

CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
NUMBER = re.compile(r"[\d.,/ ]*")


def printable(text: object) -> str:
    """Without the control characters that a terminal would obey."""
    return CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", str(text))


def plain_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wrapped or cut, and quick at any length. Columns of numbers align to the right."""
    body = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    columns = []
    for header, *cells in zip(headers, *body, strict=True):
        width = max(map(cell_len, [header, *cells]))
        right = all(map(NUMBER.fullmatch, cells))
        columns.append([_padded(cell, width, right) for cell in (header, "-" * width, *cells)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def _padded(cell: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if right else cell + padding


def print_prose_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Wrapped to the terminal."""
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    plain_console().print(table)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_json_rows(rows: Iterable[Mapping[str, Any]]) -> None:
    """A list with a row on each line, written as it comes."""
    print("[", end="")
    for number, row in enumerate(rows):
        print("," if number else "", json.dumps(row), sep="\n", end="")
    print("\n]")


def print_csv(fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    sys.stdout.reconfigure(  # type: ignore[union-attr]
        encoding="utf-8", errors="backslashreplace", newline=""
    )
    write_csv(sys.stdout, fields, rows)
