"""The IAM Handwriting Database (Marti and Bunke, IJDAR 5, 2002)."""

import re
from collections.abc import Sequence
from typing import Literal

from writerid_bench.data.filters import Filter
from writerid_bench.data.names import name_of, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.readers.iam_tables import FORM, IamTables, form_of, unit_by_id
from writerid_bench.data.readers.word_lists import how_to_add_lists, listed_parts
from writerid_bench.data.readers.word_zones import list_parts
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.data.walking import files_in, images_among
from writerid_bench.errors import InputError

UNIT_BY_FOLDER = re.compile(
    r"(?:.*/)?(words|lines|sentences|forms)(?:[a-z]-[a-z])?/", re.IGNORECASE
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

    def how_to_add_a_split(self) -> str | None:
        return how_to_add_lists(self.path, "IAM") if self.unit == "words" else None

    def listing(self) -> Listing:
        files = files_in(self.path)
        images = [file for file in images_among(files) if _unit_of(file) in (self.unit, None)]
        if self.unit == "words" and not any(map(_unit_of, images)) and any(map(_listed, images)):
            return list_parts(self.path, images, LISTED_WORD, "train/000-a01-000u-00-01-MOVE.png")
        if not any(map(_unit_of, images)):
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
            form, row = form_of(identifier), rows.get(identifier)
            # Without its box, a form would show the printed text and the writer's signature.
            usable = row or (self.unit != "forms" and unit_by_id(identifier) == self.unit)
            if not usable or form not in writers:
                table = "forms" if usable else "lines" if self.unit == "forms" else self.unit
                listing.skipped.append(Skipped(name_of(file), f"not listed in ascii/{table}.txt"))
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
        return [each for each in samples if (_listed(each.name) or stem_of(each.name)) in good]


def _unit_of(file: str) -> str | None:
    """None for an image that neither its folder nor its name places."""
    if _listed(file):
        return None
    if folder := UNIT_BY_FOLDER.match(file):
        return folder[1].lower()
    return unit_by_id(stem_of(file))


def _listed(file: str) -> str | None:
    """The id of a word whose file is named as in the word lists."""
    match = LISTED_WORD.fullmatch(stem_of(file))
    return match["id"] if match else None
