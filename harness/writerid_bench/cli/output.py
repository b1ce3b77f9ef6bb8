"""Printing tables, JSON and CSV, with users' text made safe for terminals and spreadsheets."""

import errno
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from writerid_bench.spreadsheets import write_csv

CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
NUMBER = re.compile(r"[\d.,/ ]*")


def printable(text: object) -> str:
    """Return the text with any control character that a terminal would obey replaced."""
    return CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", str(text))


def print_line(text: object) -> None:
    """Print text that may come from users on standard output, without control characters."""
    print(printable(text), flush=True)


def print_message(text: object) -> None:
    """Print text that may come from users on standard error, without control characters."""
    print(printable(text), file=sys.stderr, flush=True)


def plain_console(*, stderr: bool = False) -> Console:
    """Return a rich console that prints text as it is, without markup or highlighting."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table of any length without wrapping or cutting it. Numbers align to the right."""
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
    """Print a small table of sentences, wrapped to the terminal's width."""
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    plain_console().print(table)


def print_json(value: object) -> None:
    """Print a value as indented JSON."""
    print(json.dumps(value, indent=2))


def print_json_rows(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print rows as a JSON list with one row on each line, without holding them all in memory."""
    print("[", end="")
    for number, row in enumerate(rows):
        print("," if number else "", json.dumps(row), sep="\n", end="")
    print("\n]")


def print_csv(fields: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Print rows as UTF-8 CSV, with `fields` as the columns."""
    sys.stdout.reconfigure(  # type: ignore[union-attr]
        encoding="utf-8", errors="backslashreplace", newline=""
    )
    write_csv(sys.stdout, fields, rows)


def survive_closed_streams() -> None:
    """Make standard output and error drop what nobody reads, so that `run | head -1` carries on."""
    sys.stdout, sys.stderr = _reopened(sys.stdout, 1), _reopened(sys.stderr, 2)


class _Output(io.FileIO):
    """A raw stream that discards its output once the pipe or terminal has closed."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            hung_up = error.errno == errno.EIO and not self.seekable()
            if not (hung_up or isinstance(error, ConnectionError)):
                raise
            _discard(self.fileno())
            return len(content)


def _reopened(stream: Any, descriptor: int) -> TextIO:
    if stream is None:
        _discard(descriptor)
        stream = io.TextIOWrapper(io.BytesIO())
    raw = _Output(descriptor, "w", closefd=False)
    return io.TextIOWrapper(
        raw if stream.write_through else io.BufferedWriter(raw),
        stream.encoding,
        "backslashreplace",
        line_buffering=stream.line_buffering,
        write_through=stream.write_through,
    )


def _discard(descriptor: int) -> None:
    """Point a descriptor at the null device, since libraries and child processes also use it."""
    if (null := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
