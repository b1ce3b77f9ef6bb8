"""Word images in `train/` and `test/`, with their labels in their names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from writerid_bench.data.names import name_of, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.samples import PARTS, Sample, Skipped
from writerid_bench.data.walking import files_in, images_among
from writerid_bench.errors import InputError

IN_A_PART = re.compile(r"(?:.*/)?(?P<name>(?P<part>train|test)/.+)", re.IGNORECASE)


def list_parts(folder: Path, files: Sequence[str], stem: re.Pattern[str], example: str) -> Listing:
    """`stem` has the groups `writer` and `page`, and may have `text`."""
    listing = Listing([])
    for file in images_among(files):
        name = name_of(file)
        if (place := IN_A_PART.fullmatch(name)) and (match := stem.fullmatch(stem_of(name))):
            labels = match["writer"], match["page"], match.groupdict().get("text") or None
            part = PARTS[place["part"].lower()]
            listing.samples.append(Sample(place["name"], *labels, (part,), file))
        else:
            listing.skipped.append(Skipped(name, f"not named like {example}"))
    if not listing.samples:
        raise InputError(
            f"There are no images named like {example} in {folder}. "
            "Set dataset.path to the folder that holds train and test."
        )
    return listing


class WordZones(FolderReader):
    """Pages that He and Schomaker cut into words for FragNet. They have no transcriptions."""

    stem: ClassVar[re.Pattern[str]]
    example: ClassVar[str]

    def listing(self) -> Listing:
        return list_parts(self.path, files_in(self.path), self.stem, self.example)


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
