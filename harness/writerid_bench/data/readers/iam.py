"""The IAM Handwriting Database (Marti and Bunke, IJDAR 5, 2002)."""

from pathlib import PurePosixPath
from typing import Literal

from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.errors import InputError

# The transcription is the last field, and may itself hold spaces.
FIELDS = {"forms": 8, "words": 9, "lines": 9, "sentences": 10}


class Iam(FolderReader):
    """IAM as distributed: `ascii/` beside `words/`, `lines/` or `sentences/`."""

    format: Literal["iam"] = "iam"
    unit: Literal["words", "lines", "sentences"] = "words"
    """Which images to read."""
    punctuation: bool = True
    """Keep the samples that have no letter or digit."""

    @property
    def title(self) -> str:
        return f"iam-{self.unit}"

    @property
    def holds_words(self) -> bool:
        return self.unit == "words"

    def listing(self) -> Listing:
        names = self.png_files(self.unit)
        if not names:
            raise InputError(
                f"There are no PNG images in {self.path / self.unit}. Unpack IAM's "
                f"{self.unit}.tgz there, or set dataset.unit to the images that you have."
            )
        writers = {row[0]: row[1] for row in self._rows("forms")}
        texts = {row[0]: row[-1].replace("|", " ") for row in self._rows(self.unit)}
        listing = Listing([])
        for name in names:
            identifier = PurePosixPath(name).stem
            form = "-".join(identifier.split("-")[:2])
            if identifier not in texts:
                listing.skipped.append(Skipped(name, f"not listed in ascii/{self.unit}.txt"))
            elif form not in writers:
                listing.skipped.append(Skipped(name, "its form is not listed in ascii/forms.txt"))
            elif self.punctuation or any(map(str.isalnum, texts[identifier])):
                listing.samples.append(Sample(name, writers[form], form, texts[identifier]))
        return listing

    def _rows(self, table: str) -> list[list[str]]:
        file = self.path / "ascii" / f"{table}.txt"
        try:
            lines = file.read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"Cannot read {file} ({error}). Unpack IAM's ascii.tgz into {file.parent}."
            ) from error
        rows = []
        for number, line in enumerate(map(str.strip, lines), start=1):
            if not line or line.startswith("#"):
                continue
            rows.append(line.split(maxsplit=FIELDS[table] - 1))
            if len(rows[-1]) < FIELDS[table]:
                raise InputError(
                    f"{file}, line {number}: expected {FIELDS[table]} fields, found "
                    f"{len(rows[-1])}. Restore the file from IAM's ascii.tgz."
                )
        return rows
