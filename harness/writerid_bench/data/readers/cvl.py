"""The CVL Database (Kleber, Fiel, Diem and Sablatnig, ICDAR 2013)."""

import re
from dataclasses import replace
from typing import Literal

from writerid_bench.data.paths import files_in, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.readers.word_lists import how_to_add_lists, listed_parts
from writerid_bench.data.samples import PARTS, Sample

PAGE = r"(?P<writer>\d+)-(?P<page>\d+)"
STEMS = {
    "words": re.compile(rf"(?P<id>{PAGE}-\d+-\d+)-(?P<text>.*)"),
    "lines": re.compile(rf"{PAGE}-\d+"),
    "pages": re.compile(rf"{PAGE}-cropped"),
    # These also hold the printed text that the writer copied, so they are never read.
    "uncropped": re.compile(PAGE),
}
EXAMPLES = {
    "words": "0001-1-0-0-Imagine.tif",
    "lines": "0001-1-0.tif",
    "pages": "0001-1-cropped.tif",
}
IN_A_SET = re.compile(r"(?:.*/)?(?P<name>(?P<set>trainset|testset)/.+)")


class Cvl(FolderReader):
    """CVL as distributed: `trainset/` and `testset/`, or the cropped pages, at any depth."""

    format: Literal["cvl"] = "cvl"
    unit: Literal["words", "lines", "pages"] = "words"
    """Which of CVL's images to read. `pages` are the cropped ones, without the printed text."""

    @property
    def base_title(self) -> str:
        """The dataset's display name with its unit, such as `cvl-words`."""
        return f"cvl-{self.unit}"

    def how_to_add_a_split(self) -> str | None:
        """Return a sentence on where to get CVL's train and test lists, which only words have."""
        return how_to_add_lists(self.path, "CVL") if self.unit == "words" else None

    def listing(self) -> Listing:
        """List CVL's images of the chosen unit, with the labels that their file names give."""
        files, words = files_in(self.path), self.unit == "words"
        listed = listed_parts(self.path, files, "CVL", STEMS["words"]) if words else {}

        def label(name: str, file: str) -> Sample | None:
            if not (match := STEMS[self.unit].fullmatch(stem_of(name))):
                return None
            labels = match["writer"], match["page"], match.groupdict().get("text") or None
            in_set = IN_A_SET.fullmatch(name)
            own = (PARTS[in_set["set"]],) if in_set else ()
            parts = (listed.get(match["id"]),) if listed else own
            return Sample(in_set["name"] if in_set else name, *labels, parts, file)

        others = [stem for unit, stem in STEMS.items() if unit != self.unit]
        files = [file for file in files if not any(x.fullmatch(stem_of(file)) for x in others)]
        archive = "cvl-database-cropped-1-1" if self.unit == "pages" else "cvl-database-1-1"
        advice = f"Unpack {archive} there, or set dataset.unit to the images that you have."
        listing = self.list_by_name(files, label, EXAMPLES[self.unit], advice)
        return replace(listing, holds_words=words)
