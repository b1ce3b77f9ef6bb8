"""The IAM Handwriting Database (Marti and Bunke, IJDAR 5, 2002)."""

import re
from collections.abc import Sequence
from typing import Literal

from writerid_bench.data.filters import Filter
from writerid_bench.data.names import name_of, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.readers.iam_tables import IamTables, form_of
from writerid_bench.data.readers.word_lists import listed_parts
from writerid_bench.data.readers.word_zones import list_parts
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.data.walking import files_in, images_among
from writerid_bench.errors import InputError

FORM = r"[a-z]\d\d-\d{3}[a-z]?"
UNIT_BY_FOLDER = re.compile(
    r"(?:.*/)?(words|lines|sentences|forms)(?:[a-z]-[a-z])?/", re.IGNORECASE
)
UNIT_BY_ID = re.compile(
    rf"{FORM}(?:(?P<words>-\d+-\d+)|(?P<lines>-\d+)|(?P<sentences>-s\d+-\d+)|(?P<forms>))"
)
LISTED_WORD = re.compile(rf"(?P<writer>\d+)-(?P<id>(?P<page>{FORM})-\d+-\d+)-(?P<text>.*)")


class Iam(FolderReader):
    """IAM's images and the tables of `ascii.tgz`, unpacked anywhere below one folder."""

    format: Literal["iam"] = "iam"
    unit: Literal["words", "lines", "sentences", "forms"] = "words"
    """Which images to read. Of `forms`, only the handwritten area is used."""
    segmentation_errors: bool = True
    """Keep the samples that IAM's tables mark as badly cut into words."""

    @property
    def subject(self) -> str:
        return f"iam-{self.unit}"

    def filters(self) -> dict[str, Filter]:
        own = {} if self.segmentation_errors else {"segmentation_errors": self._well_segmented}
        return {**own, **super().filters()}

    def listing(self) -> Listing:
        files = files_in(self.path)
        images = [file for file in images_among(files) if _unit_of(file) in (self.unit, None)]
        if self.unit == "words" and not any(map(_unit_of, images)) and any(map(_listed, images)):
            return list_parts(self.path, images, LISTED_WORD, "train/000-a01-000u-00-01-MOVE.png")
        if not any(map(_unit_of, images)):
            archive = "formsA-D.tgz and the others" if self.unit == "forms" else f"{self.unit}.tgz"
            raise InputError(
                f"There are no images of IAM's {self.unit} in {self.path}. Unpack {archive} "
                "there, or set dataset.unit to the images that you have."
            )
        return self._labelled(images, files)

    def _labelled(self, images: Sequence[str], files: Sequence[str]) -> Listing:
        tables, words = IamTables(self.path, files), self.unit == "words"
        writers, rows = tables.writers(), tables.rows(self.unit)
        listed = listed_parts(self.path, files, "IAM", LISTED_WORD) if words else {}
        listing = Listing([], holds_words=words)
        for file in images:
            identifier = stem_of(file)
            form, row = form_of(identifier), rows.get(identifier)
            if row is None or form not in writers:
                table = "forms" if row else "lines" if self.unit == "forms" else self.unit
                listing.skipped.append(Skipped(name_of(file), f"not listed in ascii/{table}.txt"))
                continue
            # One name wherever the archives were unpacked, since names decide the folds.
            within = "forms" if self.unit == "forms" else f"{self.unit}/{form[:3]}/{form}"
            name = f"{within}/{file.rpartition('/')[2]}"
            parts = (listed.get(identifier),) if listed else ()
            listing.samples.append(
                Sample(name, writers[form], form, row.text, parts, file, row.box)
            )
        return listing

    def _well_segmented(self, samples: Sequence[Sample]) -> list[Sample]:
        rows = IamTables(self.path, files_in(self.path)).rows(self.unit)
        good = {identifier for identifier, row in rows.items() if row.well_segmented}
        return [each for each in samples if (_listed(each.name) or stem_of(each.name)) in good]


def _unit_of(file: str) -> str | None:
    """None for an image that neither its folder nor its name places."""
    if _listed(file):
        return None
    if folder := UNIT_BY_FOLDER.match(file):
        return folder[1].lower()
    named = UNIT_BY_ID.fullmatch(stem_of(file))
    return named.lastgroup if named else None


def _listed(file: str) -> str | None:
    """The id of a word whose file is named as in the word lists."""
    match = LISTED_WORD.fullmatch(stem_of(file))
    return match["id"] if match else None
