"""The tables of IAM's `ascii.tgz`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from writerid_bench.data.names import stem_of
from writerid_bench.data.readers.word_lists import numbered_lines
from writerid_bench.data.samples import Box
from writerid_bench.data.walking import file_named
from writerid_bench.errors import InputError

FORM = r"[a-z]\d\d-\d{3}[a-z]?"
UNIT_BY_ID = re.compile(
    rf"{FORM}(?:(?P<words>-\d+-\d+)|(?P<lines>-\d+)|(?P<sentences>-s\d+-\d+)|(?P<forms>))"
)
# The transcription is the last field, and may itself hold spaces.
FIELDS = {"forms": 8, "words": 9, "lines": 9, "sentences": 10}
KAGGLE_NAMES = {"forms": ["forms_for_parsing.txt"], "words": ["words_new.txt"]}


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    well_segmented: bool
    box: Box | None = None


@dataclass(frozen=True)
class IamTables:
    folder: Path
    files: Sequence[str]

    def writers(self) -> dict[str, str]:
        """By form."""
        self._require("forms", "says who wrote each form")
        return {fields[0]: fields[1] for fields in self._fields("forms")}

    def rows(self, unit: str) -> dict[str, Row]:
        """By the id that names the image. A table of words, lines or sentences may be absent."""
        if unit == "forms":
            return self._forms()
        status = 2 if unit == "sentences" else 1
        return {each[0]: Row(_text(each), each[status] == "ok") for each in self._fields(unit)}

    def _forms(self) -> dict[str, Row]:
        """The box around a form's lines leaves out the printed text and the signature."""
        self._require("lines", "says where a form's handwriting lies")
        lines = defaultdict(list)
        for fields in self._fields("lines"):
            lines[form_of(fields[0])].append(fields)
        return {
            form: Row(" ".join(map(_text, own)), all(f[1] == "ok" for f in own), self._around(own))
            for form, own in lines.items()
        }

    def _around(self, lines: list[list[str]]) -> Box:
        if bad := [fields[0] for fields in lines if not all(map(str.isdecimal, fields[4:8]))]:
            raise InputError(
                f"lines.txt in {self.folder} has no box for {bad[0]}. Restore it from ascii.tgz."
            )
        boxes = [tuple(map(int, fields[4:8])) for fields in lines]
        left, top, right, bottom = zip(*((x, y, x + w, y + h) for x, y, w, h in boxes), strict=True)
        return min(left), min(top), max(right), max(bottom)

    def _copies(self, table: str) -> list[Path]:
        """Returns the table's files. IAM's own comes last, so that its rows win."""
        names = [*KAGGLE_NAMES.get(table, ()), f"{table}.txt"]
        return [self.folder / file for name in names if (file := file_named(name, self.files))]

    def _require(self, table: str, purpose: str) -> None:
        if not self._copies(table):
            raise InputError(
                f"There is no {table}.txt in {self.folder}, and it {purpose}. Unpack IAM's "
                "ascii.tgz there, or set dataset.path to the folder that holds both it and the "
                "images."
            )

    def _fields(self, table: str) -> list[list[str]]:
        return [fields for file in self._copies(table) for fields in self._read(file, table)]

    def _read(self, file: Path, table: str) -> list[list[str]]:
        """Returns each line's fields, without a last line that was cut short."""
        count = FIELDS[table]
        rows = {number: line.split(maxsplit=count - 1) for number, line in numbered_lines(file)}
        # A form's writer is its second field, and is whole if a third follows.
        needed = 3 if table == "forms" else count
        if rows:
            last = rows[max(rows)]
            if len(last) < needed or (table != "forms" and self._cut_within(last[0], file)):
                rows.popitem()
        for number, fields in rows.items():
            if len(fields) < needed:
                raise InputError(
                    f"{file}, line {number}: expected {count} fields, found {len(fields)}. "
                    "Restore the file from IAM's ascii.tgz."
                )
        return list(rows.values())

    def _cut_within(self, last: str, table: Path) -> bool:
        """Tells whether a table ends in an unfinished line while images with later ids exist."""
        if table.read_bytes().endswith((b"\n", b"\r")):
            return False
        later = (stem for stem in map(stem_of, self.files) if stem > last)
        return any(unit_by_id(stem) == unit_by_id(last) for stem in later)


def unit_by_id(identifier: str) -> str | None:
    match = UNIT_BY_ID.fullmatch(identifier)
    return match.lastgroup if match else None


def form_of(identifier: str) -> str:
    return "-".join(identifier.split("-")[:2])


def _text(fields: list[str]) -> str:
    return fields[-1].replace("|", " ")
