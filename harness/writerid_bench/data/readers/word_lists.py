"""He and Schomaker's lists of training and test words (FragNet, IEEE TIFS, 2020)."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from writerid_bench.data.paths import file_named, files_in, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.samples import PARTS, Part, Sample
from writerid_bench.errors import InputError
from writerid_bench.files import read_input

LISTS: tuple[Part, ...] = ("train", "test")
SOURCE = "https://www.ai.rug.nl/~sheng/writeridataset.html"

IN_A_PART = re.compile(r"(?:.*/)?(?P<name>(?P<part>train|test)/.+)", re.IGNORECASE)


def how_to_add_lists(folder: Path, dataset: str) -> str:
    """Return the sentence that tells a user without the lists how to get them."""
    return (
        f"Download He and Schomaker's {' and '.join(_names(dataset))} from {SOURCE}, and put "
        f"them in {folder}."
    )


def _names(dataset: str) -> list[str]:
    return [f"{dataset}-{part}-list.txt" for part in LISTS]


def listed_parts(
    folder: Path, files: Sequence[str], dataset: str, entry: re.Pattern[str]
) -> dict[str, Part]:
    """Return whether each word is listed for `train` or `test`, or nothing if there are no lists.

    The words are keyed by the group `id` of `entry`, which is searched for in each line.
    """
    names = _names(dataset)
    found = [file_named(name, files) for name in names]
    parts: dict[str, Part] = {}
    for part, name, file in zip(LISTS, names, found, strict=True) if any(found) else ():
        if file is None:
            raise InputError(
                f"{folder} has one of the word lists, but not {name}. Add it from {SOURCE}."
            )
        for number, line in numbered_lines(folder / file):
            where = f"{folder / file}, line {number}"
            if not (match := entry.search(line)):
                raise InputError(f"{where}: this names no word of {dataset}. Restore the file.")
            if parts.setdefault(match["id"], part) != part:
                raise InputError(f"{where}: this word is in both lists. Restore the files.")
    return parts


def numbered_lines(file: Path) -> list[tuple[int, str]]:
    """Return a file's numbered lines without blanks and comments, and tolerate stray bytes."""
    lines = map(str.strip, read_input(file).decode("utf-8-sig", "replace").splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line and line[0] != "#"]


def list_part_folders(
    reader: FolderReader, files: Sequence[str], stem: re.Pattern[str], example: str
) -> Listing:
    """List the images in the folders `train/` and `test/`, labelled by their file names.

    The pattern `stem` has the groups `writer` and `page`, and may have `text`.
    """

    def label(name: str, file: str) -> Sample | None:
        if (in_part := IN_A_PART.fullmatch(name)) and (match := stem.fullmatch(stem_of(name))):
            labels = match["writer"], match["page"], match.groupdict().get("text") or None
            return Sample(in_part["name"], *labels, (PARTS[in_part["part"].lower()],), file)
        return None

    advice = "Set dataset.path to the folder that holds train and test."
    return reader.list_by_name(files, label, example, advice)


class WordZones(FolderReader):
    """A reader of pages that He and Schomaker cut into words, which have no transcriptions."""

    stem: ClassVar[re.Pattern[str]]
    example: ClassVar[str]

    def listing(self) -> Listing:
        """List the word images in `train/` and `test/`, labelled by their file names."""
        return list_part_folders(self, files_in(self.path), self.stem, self.example)


class Cerug(WordZones):
    """CERUG-EN's word images: the folder that holds `train/` and `test/`."""

    format: Literal["cerug"] = "cerug"
    # 03-01 and 03-02 are two parts of one sheet.
    stem = re.compile(r"(?P<writer>Writer\d+)_(?P<page>\d+)-\d+-.+", re.IGNORECASE)
    example = "train/Writer0101_03-01-line-0-n-0-y-32-x-164-h-103-w-80.png"


class Firemaker(WordZones):
    """Firemaker's word images: the folder that holds `train/` and `test/`."""

    format: Literal["firemaker"] = "firemaker"
    stem = re.compile(r"(?P<writer>[^-]+)-(?:(?P<page>[^-]+)-line-)?.+")
    example = "test/48704-right-line-3-n-1-y-396-x-692-h-67-w-760.png"
