"""Writing CSV whose text no spreadsheet runs as a formula, and reading such text back."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
ERROR_CELL = re.compile(
    r"#[¡¿]?[^\W\da-z](?:[^\Wa-z]|[/ .])*[!?]"
    r"|#(N/[ABD]|N/DISP|N\.A\.|NV|I/T|PUUTTUU|SAKNAS|HIÁNYZIK|NENÍ_K_DISPOZICI|YOK|Н/Д|Δ/Υ)"  # noqa: RUF001
    r"|#(GETTING_DATA|FMT)|(Err|Fehler):\d{3}"
)
"""A failed formula's value, such as `#REF!` or `#N/A`, in the languages of Excel and Calc."""


def write_csv(file: TextIO, fields: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows as CSV, with an apostrophe before any text that would run as a formula."""
    writer = csv.writer(file)
    writer.writerow(map(_cell, fields))
    writer.writerows([_cell(row.get(field)) for field in fields] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return json.dumps(value) if isinstance(value, dict | bool) else value


def unguarded(cell: str) -> str:
    """Return a cell's text without the apostrophe that `write_csv` puts before a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell
