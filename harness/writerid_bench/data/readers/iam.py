"""The IAM Handwriting Database (Marti and Bunke, IJDAR 5, 2002)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from writerid_bench.data.filters import Filter
from writerid_bench.data.paths import file_named, files_in, images_among, portable_name, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.readers.word_lists import (
    how_to_add_lists,
    list_part_folders,
    listed_parts,
    numbered_lines,
)
from writerid_bench.data.samples import Box, Sample, Skipped
from writerid_bench.errors import InputError

FORM = r"[a-z]\d\d-\d{3}[a-z]?"
UNIT_BY_ID = re.compile(
    rf"{FORM}(?:(?P<words>-\d+-\d+)|(?P<lines>-\d+)|(?P<sentences>-s\d+-\d+)|(?P<forms>))"
)
# The transcription is the last field, and may itself hold spaces.
FIELDS = {"forms": 8, "words": 9, "lines": 9, "sentences": 10}
KAGGLE_NAMES = {"forms": ["forms_for_parsing.txt"], "words": ["words_new.txt"]}

UNIT_BY_FOLDER = re.compile(
    r"(?:.*/)?(words|lines|sentences|forms)(?:[a-z]-[a-z])?/", re.IGNORECASE
)
LISTED_WORD = re.compile(rf"(?P<writer>\d+)-(?P<id>(?P<page>{FORM})-\d+-\d+)-(?P<text>.*)")
LISTED_EXAMPLE = "train/000-a01-000u-00-01-MOVE.png"


@dataclass(frozen=True, slots=True)
class IamRecord:
    """What IAM's tables say about one image: its text, its segmentation status and any box."""

    text: str
    well_segmented: bool
    box: Box | None = None


@dataclass(frozen=True)
class IamTables:
    """The label files of IAM's `ascii.tgz`, wherever they lie among the `files` in `folder`."""

    folder: Path
    files: Sequence[str]

    def writers(self) -> dict[str, str]:
        """Return each form's writer, by the form's id."""
        self._require("forms", "says who wrote each form")
        return {fields[0]: fields[1] for fields in self._fields("forms")}

    def rows(self, unit: str) -> dict[str, IamRecord]:
        """Return each image's record by its id, or none if the unit's optional table is absent."""
        if unit == "forms":
            return self._forms()
        status = 2 if unit == "sentences" else 1
        return {
            each[0]: IamRecord(_text(each), each[status] == "ok") for each in self._fields(unit)
        }

    def _forms(self) -> dict[str, IamRecord]:
        """Return the forms' records, with boxes that leave out the printed text and signature."""
        self._require("lines", "says where a form's handwriting lies")
        lines = defaultdict(list)
        for fields in self._fields("lines"):
            lines[_form_of(fields[0])].append(fields)
        return {
            form: IamRecord(
                " ".join(map(_text, own)), all(f[1] == "ok" for f in own), self._bounding_box(own)
            )
            for form, own in lines.items()
        }

    def _bounding_box(self, lines: list[list[str]]) -> Box:
        if bad := [fields[0] for fields in lines if not all(map(str.isdecimal, fields[4:8]))]:
            raise InputError(
                f"lines.txt in {self.folder} has no box for {bad[0]}. Restore it from ascii.tgz."
            )
        boxes = [tuple(map(int, fields[4:8])) for fields in lines]
        left, top, right, bottom = zip(*((x, y, x + w, y + h) for x, y, w, h in boxes), strict=True)
        return min(left), min(top), max(right), max(bottom)

    def _copies(self, table: str) -> list[Path]:
        """Return the table's files. IAM's own comes last, so that its rows win."""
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
        """Return each line's fields, without a last line that was cut short."""
        count = FIELDS[table]
        rows = {number: line.split(maxsplit=count - 1) for number, line in numbered_lines(file)}
        # A form's writer is its second field, and is whole if a third follows.
        needed = 3 if table == "forms" else count
        if rows:
            last = rows[max(rows)]
            if len(last) < needed or (table != "forms" and self._is_truncated(last[0], file)):
                rows.popitem()
        for number, fields in rows.items():
            if len(fields) < needed:
                raise InputError(
                    f"{file}, line {number}: expected {count} fields, found {len(fields)}. "
                    "Restore the file from IAM's ascii.tgz."
                )
        return list(rows.values())

    def _is_truncated(self, last: str, table: Path) -> bool:
        """Tell whether a table ends in an unfinished line while images with later ids exist."""
        if table.read_bytes().endswith((b"\n", b"\r")):
            return False
        later = (stem for stem in map(stem_of, self.files) if stem > last)
        return any(_unit_by_id(stem) == _unit_by_id(last) for stem in later)


def _unit_by_id(identifier: str) -> str | None:
    """Return the unit that an IAM id denotes, such as `lines` for `a01-000u-00`, or None."""
    match = UNIT_BY_ID.fullmatch(identifier)
    return match.lastgroup if match else None


def _form_of(identifier: str) -> str:
    """Return the id of the form that an IAM word, line or sentence comes from."""
    return "-".join(identifier.split("-")[:2])


def _text(fields: list[str]) -> str:
    return fields[-1].replace("|", " ")


class Iam(FolderReader):
    """IAM's images and the tables of `ascii.tgz`, unpacked anywhere below one folder."""

    format: Literal["iam"] = "iam"
    unit: Literal["words", "lines", "sentences", "forms"] = "words"
    """Which of IAM's images to read. Of `forms`, only the handwritten area is used."""
    segmentation_errors: bool = True
    """Keep the samples that IAM's tables mark as badly cut into words."""

    @property
    def base_title(self) -> str:
        """The dataset's display name with its unit, such as `iam-words`."""
        return f"iam-{self.unit}"

    def filters(self) -> dict[str, Filter]:
        """Return the filters that the settings ask for, with that on segmentation errors first."""
        own = {} if self.segmentation_errors else {"segmentation_errors": self._well_segmented}
        return {**own, **super().filters()}

    def how_to_add_a_split(self) -> str | None:
        """Return a sentence on where to get IAM's train and test lists, which only words have."""
        return how_to_add_lists(self.path, "IAM") if self.unit == "words" else None

    def listing(self) -> Listing:
        """List IAM's images of the chosen unit, labelled by its tables or by their file names."""
        files = files_in(self.path)
        images = [file for file in images_among(files) if _unit_of(file) in (self.unit, None)]
        if not any(map(_unit_of, images)):
            if self.unit == "words" and any(map(_word_list_id, images)):
                return list_part_folders(self, images, LISTED_WORD, LISTED_EXAMPLE)
            archive = "formsA-D.tgz and the others" if self.unit == "forms" else f"{self.unit}.tgz"
            present = " or ".join(sorted(set(filter(None, map(_unit_of, images_among(files))))))
            raise InputError(
                f"There are no images of IAM's {self.unit} in {self.path}. Unpack {archive} "
                f"there, or set dataset.unit to {present or 'the images that you have'}."
            )
        return self._labelled(images, files)

    def _labelled(self, images: Sequence[str], files: Sequence[str]) -> Listing:
        tables, words = IamTables(self.path, files), self.unit == "words"
        writers, rows = tables.writers(), tables.rows(self.unit)
        listed = listed_parts(self.path, files, "IAM", LISTED_WORD) if words else {}
        listing = Listing([], holds_words=words)
        for file in images:
            identifier = stem_of(file)
            form, row = _form_of(identifier), rows.get(identifier)
            # Without its box, a form would show the printed text and the writer's signature.
            usable = row or (self.unit != "forms" and _unit_by_id(identifier) == self.unit)
            if not usable or form not in writers:
                table = "forms" if usable else "lines" if self.unit == "forms" else self.unit
                listing.skipped.append(
                    Skipped(portable_name(file), f"not listed in ascii/{table}.txt")
                )
                continue
            # One name wherever the archives were unpacked, since names decide the folds.
            within = "forms" if self.unit == "forms" else f"{self.unit}/{form[:3]}/{form}"
            name = f"{within}/{file.rpartition('/')[2]}"
            parts = (listed.get(identifier),) if listed else ()
            text, box = (row.text, row.box) if row else (None, None)
            listing.samples.append(Sample(name, writers[form], form, text, parts, file, box))
        if lacking := sum(sample.text is None for sample in listing.samples):
            listing.notes.append(
                f"{lacking:,} of {len(listing.samples):,} images have no text, because "
                f"{self.unit}.txt is missing or does not list them. They are used without it. "
                "IAM's ascii.tgz has the whole table."
            )
        return listing

    def _well_segmented(self, samples: Sequence[Sample]) -> list[Sample]:
        rows = IamTables(self.path, files_in(self.path)).rows(self.unit)
        good = {identifier for identifier, row in rows.items() if row.well_segmented}
        return [
            each for each in samples if (_word_list_id(each.name) or stem_of(each.name)) in good
        ]


def _unit_of(file: str) -> str | None:
    """Return an image's unit by its folder or its name, or None if neither tells."""
    if _word_list_id(file):
        return None
    if folder := UNIT_BY_FOLDER.match(file):
        return folder[1].lower()
    return _unit_by_id(stem_of(file))


def _word_list_id(file: str) -> str | None:
    """Return the IAM id of a word whose file is named as in He and Schomaker's lists, or None."""
    match = LISTED_WORD.fullmatch(stem_of(file))
    return match["id"] if match else None
