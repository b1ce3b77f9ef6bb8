"""Samples and their labels."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from writerid_bench.data.paths import name_of, page_name

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""
Part = Literal["train", "validation", "test"]
PARTS: dict[str, Part] = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
"""By the usual spellings."""

FILLER = r"(?:[\s\d_.()-]|data|set|split|part|images?|imgs?|samples?|scans?|files?|pages?)*"
PART = re.compile(rf"{FILLER}({'|'.join(PARTS)}){FILLER}")
UNCLEAR_PART = re.compile(
    rf"{FILLER}(?:eval(?:uation)?|hold_?out|train_?val){FILLER}|.+[_-](?:train|test|val){FILLER}"
)


@dataclass(frozen=True, slots=True)
class Sample:
    name: str
    """Its POSIX path within the dataset."""
    writer: str
    page: str | None = None
    text: str | None = None
    parts: tuple[Part | None, ...] = ()
    """Its part in each fold of the dataset's own split, if there is one."""
    file: str | None = field(default=None, compare=False)
    """Where this copy of the dataset keeps it, if that may differ from its name."""
    box: Box | None = None
    """Its handwriting, if the file holds more."""
    original: str | None = None
    """The name of the sample that this one is a near-copy of. No split parts the two."""
    page_in_file: int | None = None
    """Which page of its file it is, counted from 1, if its name says so."""

    @property
    def found_at(self) -> str:
        file = name_of(self.file or self.name)
        return file if self.page_in_file is None else page_name(file, self.page_in_file)


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that is not used, and why."""

    path: str
    reason: str


@dataclass(frozen=True, slots=True)
class Filtered:
    """What one of the dataset's keys removed, as it was asked to."""

    key: str
    samples: int
    writers: list[str]
    """Those who have no sample left."""

    def __str__(self) -> str:
        writers = f", with all those of {len(self.writers):,} writers" if self.writers else ""
        return f"dataset.{self.key} removed {self.samples:,} samples{writers}"


def word_length(text: str) -> int:
    """The written characters of a text: no spaces, combining marks or invisible controls."""
    composed = unicodedata.normalize("NFC", text)
    return sum(unicodedata.category(character)[0] not in "ZMC" for character in composed)


def part_named(name: str) -> Part | None:
    match = PART.fullmatch(name.casefold())
    return PARTS[match[1]] if match else None


def names_a_split(name: str) -> bool:
    """Also true of names such as `eval` and `iam_test`, which are not read as a part."""
    return bool(part_named(name) or UNCLEAR_PART.fullmatch(name.casefold()))
