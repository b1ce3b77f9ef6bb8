"""Reading samples from a manifest, which is a table of image paths and their labels."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import date, time, timedelta
from functools import cache, partial
from pathlib import Path

from writerid_bench.data.samples import Part, Sample, part_named
from writerid_bench.data.tables import ManifestTable, TableRow, possible_tables
from writerid_bench.errors import InputError
from writerid_bench.settings import Settings
from writerid_bench.spreadsheets import ERROR_CELL

REQUIRED = ("path", "writer")
# These match a column's name in lower case, without spaces or punctuation.
ID = "(ids?|no|nr|num|number|name|code|label|idx|index)?"
SYNONYMS = {
    "path": "(image|img|scan)?(file)?(path|name)(?<!^name)|(image|img|scan)(file|id)?|file(id)?"
    "|fname|fpath|(rel|relative|full|abs)path",
    "writer": f"(writer|author|scribe|copyist|person|participant|user|individual|signer){ID}"
    "|(subject|hand)(id|no|nr|number|code)|wid",
    "page": f"(page|folio){ID}|(form|sheet|doc|document)(id|no|nr|number|name)?",
    "text": "transcript(ion)?|(gt|groundtruth|line|word)text|word|sentence",
    "split": "(data|dataset)?(set|subset|split|partition)(?<!^dataset)(name)?"
    "|train(val)?test(split)?|phase|stage|usage|mode",
}
PREFERRED_SYNONYMS = {
    "path": [".*path", ".*(file|name)"],
    "writer": ["writer(id|no|nr|num|number)"],
}
"""Synonyms that win over the others, the surest first: `file_path`, `file_name`, `image_id`."""
FOLD = re.compile(r"fold(\d+)")

LABELS = ("path", "writer", "page", "text")
DAMAGED_ID = re.compile(r"\d(\.\d+|,\d+)?[Ee]\+[1-9]\d|\?[? ]*\?|#{3,}")
"""What a spreadsheet saves for a long number, letters outside its code page, or a narrow cell."""
EMPTY_CELL_HINT = (
    "A formula that was never calculated is empty, as is the rest of a merged cell in CSV and ODS."
)


class Columns(Settings):
    """The manifest's own name for each column. `null` says that no column has that role."""

    path: str = "auto"
    """The column that holds each image's path."""
    writer: str = "auto"
    """The column that holds each image's writer."""
    page: str | None = "auto"
    """The column that holds the id of the page that each image comes from."""
    text: str | None = "auto"
    """The column that holds each image's transcription."""
    split: str | None = "auto"
    """The column that marks each image as train, validation or test."""

    def candidates(self, role: str, header: Sequence[str]) -> list[int]:
        """Return the columns that could have a role. The role's own name wins over synonyms."""
        names = [_normalised(name) for name in header]
        chosen = {key: name and _normalised(name) for key, name in self if name != "auto"}
        if role in chosen:
            return [index for index, name in enumerate(names) if name and name == chosen[role]]
        free = {index: name for index, name in enumerate(names) if name not in chosen.values()}
        own = [index for index, name in free.items() if name == role]
        if role == "split":
            own += [index for index, name in free.items() if FOLD.fullmatch(name)]
        alike = [index for index, name in free.items() if re.fullmatch(SYNONYMS[role], name)]
        ranks = (
            [i for i in alike if re.fullmatch(x, names[i])]
            for x in PREFERRED_SYNONYMS.get(role, ())
        )
        return own or next(filter(None, ranks), alike)

    def find(
        self, header: Sequence[str], where: str, gives_a_split: Callable[[int], bool]
    ) -> dict[str, list[int]]:
        """Return each role's column, if it has one. The split has a column for each fold."""
        found = {role: self.candidates(role, header) for role in SYNONYMS}
        for role, indices in found.items():
            if role == "split" and self.split == "auto":
                indices = found[role] = list(filter(gives_a_split, indices))
            names = [header[index] for index in indices]
            if not names and (role in REQUIRED or getattr(self, role) not in ("auto", None)):
                raise InputError(f"{where}: {self._lacking(role, header)}")
            folds = {int(m[1]): i for i in indices if (m := FOLD.fullmatch(_normalised(header[i])))}
            if role == "split" and self.split == "auto" and folds and len(folds) == len(indices):
                if sorted(folds) != list(range(len(folds))):
                    listed = ", ".join(names)
                    raise InputError(
                        f"{where}: number the folds fold_0, fold_1 and so on, not {listed}."
                    )
                found[role] = [folds[number] for number in sorted(folds)]
            elif len(set(map(_normalised, names))) > 1:
                raise InputError(
                    f"{where}: both {names[0]} and {names[1]} could give the {role}. Remove one, "
                    f"or choose one with `dataset.columns: {{{role}: {names[0]}}}`."
                )
            elif len(names) > 1:
                raise InputError(
                    f"{where}: two columns are named {names[0]}. Rename or remove one."
                )
        return found

    def _lacking(self, role: str, header: Sequence[str]) -> str:
        listed = ", ".join(filter(None, header))[:300]
        if (name := getattr(self, role)) != "auto":
            return f"dataset.columns.{role} is '{name}', but the columns are {listed}. Correct it."
        return (
            f"there is no header with the columns path and writer. None of the names {listed} is "
            f"sure to mean the {role}. Name that column {role}, or say which it is with "
            f"`dataset.columns: {{{role}: NAME}}`. Separate columns by commas, semicolons or tabs."
        )


def _normalised(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def read_manifest(
    file: Path, columns: Columns | None = None, sheet: str | None = None
) -> tuple[list[Sample], list[str]]:
    """Return a sample for each row, and sentences on how the table was read."""
    columns = columns or Columns()
    table = _find_table(file, columns, sheet)
    # The rows are read only once the header has passed, since a wrong header spoils them all.
    filled = cache(partial(_filled_rows, table))
    found = columns.find(
        table.header, table.where(table.number), lambda i: _gives_a_split(table, i, filled())
    )
    rows = filled()
    samples = []
    first_rows: dict[str, tuple[int, Sample]] = {}
    for number, cells in rows:
        sample = _sample(cells, found, table.header, table.where(number))
        first_number, first = first_rows.setdefault(sample.name, (number, sample))
        if first != sample:
            raise InputError(
                f"{table.where(number)}: {sample.name} has other labels on {table.unit} "
                f"{first_number}. Keep one row."
            )
        samples.append(sample)
    _refuse_two_spellings(table, list(first_rows.values()))
    return samples, [f"{file.name}: {note}" for note in _notes(table, found, rows, samples)]


def _find_table(file: Path, columns: Columns, sheet: str | None) -> ManifestTable:
    """Return the table under the first row that names the required columns, or the likeliest."""

    def named(table: ManifestTable) -> int:
        return sum(bool(columns.candidates(role, table.header)) for role in REQUIRED)

    if not (tables := [table for table in possible_tables(file) if any(table.header)]):
        raise InputError(f"{file} is empty. Give it a header, and a row for each image.")
    sheets = ", ".join(tables[0].sheets) or "none"
    if not (tables := [table for table in tables if sheet in (None, table.sheet)]):
        raise InputError(f"dataset.sheet is '{sheet}', but the sheets of {file} are: {sheets}.")
    fitting = [table for table in tables if named(table) == len(REQUIRED)]
    if len(rivals := list(dict.fromkeys(table.sheet for table in fitting))) > 1:
        raise InputError(
            f"{file} lists images on the sheets '{rivals[0]}' and '{rivals[1]}'. Choose one with "
            "dataset.sheet, or put all the rows on one sheet."
        )
    if fitting:
        return fitting[0]
    return max(tables, key=lambda table: (sum(map(bool, table.header)), named(table)))


def _filled_rows(table: ManifestTable) -> list[TableRow]:
    """Return the rows that are neither empty nor a repeat of the header."""
    width = max(index + 1 for index, name in enumerate(table.header) if name)
    rows = [row for row in table.rows if _has_value(row[1]) and row[1] != table.header]
    for number, cells in rows:
        # In a CSV file, a stray separator moves every later cell into the wrong column.
        if table.encoding and (_has_value(cells[width:]) or len(cells) < width):
            raise InputError(
                f"{table.where(number)}: this row has {len(cells)} cells, and the header has "
                f"{width}. Give it one for each column, and put quotes around any that holds "
                "the separator."
            )
    if not rows:
        raise InputError(f"{table.source} has no rows under its header. Add one for each image.")
    return rows


def _has_value(cells: Sequence[object]) -> bool:
    return any(cell != "" for cell in cells)


def _gives_a_split(table: ManifestTable, index: int, rows: list[TableRow]) -> bool:
    """Whether a column holds a split, since one named `set` may hold a collection's name."""
    return table.header[index].casefold().startswith(("split", "fold")) or any(
        part_named(str(cells[index])) for _, cells in rows
    )


def _sample(
    cells: Sequence[object], found: Mapping[str, list[int]], header: Sequence[str], where: str
) -> Sample:
    def read(role: str) -> list[str]:
        return [_label(cells[index], role, f"{where}: {header[index]}") for index in found[role]]

    path, *labels = ("".join(read(role)) for role in LABELS)
    writer, page, text = (each.replace("\N{NO-BREAK SPACE}", " ") or None for each in labels)
    if not path or not writer:
        empty = "writer" if path else "path"
        raise InputError(
            f"{where}: the {empty} is empty. Fill it in, or remove the row. ({EMPTY_CELL_HINT})"
        )
    parts = tuple(
        _part(cell, f"{where}: {header[index]}")
        for cell, index in zip(read("split"), found["split"], strict=True)
    )
    return Sample(posixpath.normpath(path.replace("\\", "/")), writer, page, text, parts)


def _label(cell: object, role: str, where: str) -> str:
    if isinstance(cell, date | time | timedelta):
        if role == "page":
            return str(cell).removesuffix(" 00:00:00")
        raise InputError(
            f"{where} is the date or time {cell}, which a spreadsheet makes of entries such as "
            "3-1. Format the column as text, and enter the value again."
        )
    if not isinstance(cell, str):
        raise InputError(
            f"{where} holds binary or nested data, not text. Images must be files, and the "
            "manifest must give their paths and labels as text."
        )
    if ERROR_CELL.fullmatch(cell):
        raise InputError(
            f"{where} is {cell}, a spreadsheet's error and no {role}. Correct the cell, or "
            "remove the row."
        )
    if role in ("writer", "page") and DAMAGED_ID.fullmatch(cell):
        raise InputError(
            f"{where} is {cell}, which a spreadsheet saves when it loses an id's digits or "
            "letters. Enter the ids as text, and save a workbook or 'CSV UTF-8'."
        )
    return cell


def _part(cell: str, where: str) -> Part | None:
    if not (part := part_named(cell)) and cell:
        raise InputError(
            f"{where} is '{cell}'. Write train, validation or test, or nothing. To do without "
            "this column, set `dataset.columns: {split: null}`."
        )
    return part


def _refuse_two_spellings(table: ManifestTable, numbered: Sequence[tuple[int, Sample]]) -> None:
    """Refuse ids such as `7` beside `7.0`, which would make two writers or pages out of one."""
    spellings: dict[tuple[str, ...], str] = {}
    for number, sample in numbered:
        for role, owner, name in (
            ("writer", "", sample.writer),
            ("page", sample.writer, sample.page or ""),
        ):
            plain = unicodedata.normalize("NFKC", name).removesuffix(".0")
            plain = plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
            if (first := spellings.setdefault((owner, plain), name)) != name:
                raise InputError(
                    f"{table.where(number)}: the {role} {name} is written {first} further up. "
                    "Write both alike, or give them ids that differ more."
                )


def _notes(
    table: ManifestTable,
    found: Mapping[str, list[int]],
    rows: list[TableRow],
    samples: list[Sample],
) -> list[str]:
    notes = []
    if others := [name for name in table.sheets if name != table.sheet]:
        notes.append(f"read the sheet {table.sheet}, and not {', '.join(others)}.")
    roles = {index: role for role, indices in found.items() for index in indices}
    if renamed := [
        f"{table.header[indices[0]]} as the {role}"
        for role, indices in found.items()
        if len(indices) == 1 and table.header[indices[0]].casefold() != role
    ]:
        notes.append(f"read {', '.join(renamed)}.")
    if unused := [
        name or f"column {index + 1} (no name)"
        for index, name in enumerate(table.header)
        if index not in roles and (name or any(_has_value(c[index : index + 1]) for _, c in rows))
    ]:
        notes.append(
            f"these columns are not used: {', '.join(unused)}. "
            "dataset.columns can name one as the page, text or split."
        )
    for index, role in roles.items() if table.sheet else ():
        if empty := sum(cells[index] == "" for _, cells in rows):
            notes.append(f"{empty:,} of {len(rows):,} rows have no {role}. ({EMPTY_CELL_HINT})")
    labels = (label for sample in samples for label in (sample.writer, sample.text) if label)
    if table.encoding == "cp1252" and (shown := next((x for x in labels if not x.isascii()), "")):
        notes.append(
            f"read as Windows-1252, which gives '{shown}'. If that is misspelt, save the file "
            "as 'CSV UTF-8'."
        )
    return notes
