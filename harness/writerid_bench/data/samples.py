"""Samples and their labels."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from writerid_bench.data.paths import page_name, portable_name

Box = tuple[int, int, int, int]
"""A rectangle's left, top, right and bottom, in pixels."""
Part = Literal["train", "validation", "test"]
PARTS: dict[str, Part] = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "testset"), "test"),
}
"""The part of a split that each usual spelling means."""
UNKNOWN_WRITER = "unknown"
"""The label of test samples by people who are not among a given split's training writers."""

FILLER = r"(?:[\s\d_.()-]|data|set|split|part|images?|imgs?|samples?|scans?|files?|pages?)*"
PART = re.compile(rf"{FILLER}({'|'.join(PARTS)}){FILLER}")
UNCLEAR_PART = re.compile(
    rf"{FILLER}(?:eval(?:uation)?|hold_?out|train_?val){FILLER}|.+[_-](?:train|test|val){FILLER}"
)


@dataclass(frozen=True, slots=True)
class Sample:
    """The labels and the location of one handwriting image."""

    name: str
    """The sample's POSIX path within the dataset."""
    writer: str
    page: str | None = None
    text: str | None = None
    parts: tuple[Part | None, ...] = ()
    """The sample's part in each fold of the dataset's own split, if there is one."""
    file: str | None = field(default=None, compare=False)
    """The image's path in this copy of the dataset, if that may differ from `name`."""
    box: Box | None = None
    """The area of the image that holds the handwriting, if the image shows more."""
    original: str | None = None
    """The name of the sample that this one is a near-copy of. No split separates the two."""
    page_in_file: int | None = None
    """The sample's page number within a PDF or TIFF, counted from 1, if its name gives one."""

    @property
    def found_at(self) -> str:
        """The path of the sample's file, with any page number, as messages show it."""
        file = portable_name(self.file or self.name)
        return file if self.page_in_file is None else page_name(file, self.page_in_file)


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file that is not used, and why."""

    path: str
    reason: str


@dataclass(frozen=True, slots=True)
class Filtered:
    """A count of what one of the dataset's filter keys, such as `min_pages`, has removed."""

    key: str
    samples: int
    writers: list[str]
    """The writers who have no sample left."""
    section: str = "dataset"
    """The section of the sweep file that has the key."""

    def __str__(self) -> str:
        writers = f", with all those of {len(self.writers):,} writers" if self.writers else ""
        return f"{self.section}.{self.key} removed {self.samples:,} samples{writers}"


def word_length(text: str) -> int:
    """Count a text's written characters, without spaces, combining marks or control characters."""
    composed = unicodedata.normalize("NFC", text)
    return sum(unicodedata.category(character)[0] not in "ZMC" for character in composed)


def part_named(name: str) -> Part | None:
    """Return the part of a split that a name such as `train_images` or `dev` means, or None."""
    match = PART.fullmatch(name.casefold())
    return PARTS[match[1]] if match else None


def looks_like_a_part(name: str) -> bool:
    """Whether a name suggests a part of a split, even unclearly, as `eval` and `iam_test` do."""
    return bool(part_named(name) or UNCLEAR_PART.fullmatch(name.casefold()))
