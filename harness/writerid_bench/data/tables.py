"""Reading rows of cells from CSV files, workbooks and Parquet files."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from writerid_bench.errors import InputError
from writerid_bench.files import read_input
from writerid_bench.spreadsheets import unguarded

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 50
SWALLOWED_ROW = re.compile(r"\n.*\.(png|tiff?|jpe?g|bmp)\b", re.IGNORECASE)
NOT_WESTERN = re.compile(r"[À-ÿ][¡-ÿ]{3}|[ÂÃÄÅ][\xa0-\xbf]|â€|ï»¿")
"""What another alphabet, or a stretch of UTF-8, looks like when it is read as Windows-1252."""
SAVE_AS_TEXT = "Save it as 'CSV UTF-8'. A workbook or a Parquet file needs its own extension."

TableRow = tuple[int, list[object]]
"""A row's number and its cells. Each cell is text, unless it holds a date or nested data."""


@dataclass(frozen=True)
class ManifestTable:
    """One way to read a manifest: a row that may be its header, and the rows below that."""

    source: str
    """The file and any sheet, as messages name them."""
    number: int
    """The number of the header's line or row."""
    header: list[str]
    rows: Iterable[TableRow]
    unit: str = "row"
    sheet: str | None = None
    sheets: Sequence[str] = ()
    """All the sheets of the workbook that are not empty."""
    encoding: str | None = None

    def where(self, number: int) -> str:
        """Return the file, any sheet, and the line or row with this number, for a message."""
        return f"{self.source}, {self.unit} {number}" if number else self.source


def possible_tables(file: Path) -> Iterator[ManifestTable]:
    """Yield a table for each of a file's first rows, since a title may stand above the header."""
    content = read_input(file)
    if file.suffix.lower() in WORKBOOKS:
        return _in_workbook(file, content)
    if file.suffix.lower() in (".parquet", ".pq"):
        return _in_parquet(file, content)
    return _in_csv(file, content)


def _in_csv(file: Path, content: bytes) -> Iterator[ManifestTable]:
    text, encoding = _decoded(file, content)
    lines = list(io.StringIO(text, newline=None))
    for start, line in enumerate(lines[:MAX_TITLE_LINES]):
        line = line[: csv.field_size_limit()]
        for delimiter in DELIMITERS:
            # Not strict, because the quotes in a title need not pair up.
            (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            header = [str(_cell(cell)) for cell in cells]
            rows = _csv_rows(file, lines, start + 1, delimiter)
            yield ManifestTable(str(file), start + 1, header, rows, "line", encoding=encoding)


def _decoded(file: Path, content: bytes) -> tuple[str, str]:
    """Return the text and its encoding."""
    from charset_normalizer import from_bytes

    # The library's scores misjudge short tables of names, so it only says which encodings fit.
    fits = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf, enable_fallback=False)
    match = min(fits, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    text = str(match or "")
    if match is None or (match.encoding == "cp1252" and NOT_WESTERN.search(text)):
        raise InputError(
            f"{file} is not text in one of the encodings UTF-8, UTF-16 with a byte-order mark and "
            f"Windows-1252. {SAVE_AS_TEXT}"
        )
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{file}, line {line}: there is a NUL character. {SAVE_AS_TEXT}")
    return text, match.encoding


def _csv_rows(file: Path, lines: list[str], start: int, delimiter: str) -> Iterator[TableRow]:
    reader = csv.reader(
        islice(lines, start, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = start + 1
    try:
        for cells in reader:
            if any(map(SWALLOWED_ROW.search, cells)):
                raise csv.Error("it runs on into the rows below")
            yield line, [_cell(cell) for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file}, line {line}: a cell's quotes do not pair up ({error}). Put quotes around the "
            'whole cell and double those within it: a lone " is written """".'
        ) from error


def _in_workbook(file: Path, content: bytes) -> Iterator[ManifestTable]:
    from python_calamine import CalamineError, load_workbook

    # The library cannot tell which cells of an ODS file are merged.
    merges = file.suffix.lower() != ".ods"
    try:
        book = load_workbook(io.BytesIO(content))
        sheets = {name: _sheet_values(book, name, merges) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"Cannot read {file} as a workbook ({error}). Save it again, without a password. "
            "If it is text, give it the extension .csv."
        ) from error
    filled = [name for name, values in sheets.items() if values]
    for name in filled:
        for number, cells in _numbered(sheets[name][:MAX_TITLE_LINES]):
            header, rows = list(map(str, cells)), _numbered(sheets[name], skip=number)
            yield ManifestTable(
                f"{file}, sheet '{name}'", number, header, rows, sheet=name, sheets=filled
            )


def _sheet_values(book: Any, name: str, merges: bool) -> list[list[object]]:
    """Return a sheet's rows, with a merged cell's value in each row that it spans."""
    from python_calamine import CellError

    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    rows = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _in_parquet(file: Path, content: bytes) -> Iterator[ManifestTable]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(content)).read()
        values = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {file} as Parquet ({error}). Write it again.") from error
    yield ManifestTable(str(file), 0, table.column_names, _numbered(values))


def _numbered(values: Sequence[Sequence[object]], skip: int = 0) -> Iterator[TableRow]:
    for number, row in enumerate(values[skip:], skip + 1):
        yield number, [_cell(value) for value in row]


def _cell(value: object) -> object:
    """Turn a value into the text that a spreadsheet would save for it."""
    match value:
        case str():
            return unguarded(unicodedata.normalize("NFC", value).strip())
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return "" if math.isnan(value) else f"{value:.15g}"
        case int() | Decimal():
            return f"{Decimal(value).normalize():f}"
    return value
