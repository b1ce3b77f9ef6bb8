"""The ICFHR 2012 contest on Arabic writer identification (Hassaine and Al-Maadeed)."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from writerid_bench.data.manifest import read_manifest
from writerid_bench.data.paths import file_named, files_in, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.samples import UNKNOWN_WRITER, Sample, Skipped
from writerid_bench.errors import InputError

PARAGRAPH = re.compile(
    r"(?:.*/)?(?P<name>(?:training/(?P<writer>\d+)_\d+|test/(?P<number>\d+))\.\w+)", re.IGNORECASE
)
LABEL_FILES = ("solution.csv", "manifest.csv")
STRANGER = "000"
"""The contest's label for a writer who is not in the training set."""


class Icfhr2012(FolderReader):
    """ICFHR 2012's paragraphs in `training/` and `test/`, with a table of the test's writers."""

    split_is_default = True

    format: Literal["icfhr2012"] = "icfhr2012"

    def listing(self) -> Listing:
        """List the paragraphs under the contest's split, with strangers' as by `unknown`."""
        files = files_in(self.path)
        advice = "Set dataset.path to the folder that holds training and test."
        found = self.list_by_name(files, _sample_named, "training/001_1.png", advice)
        writers = self._test_writers(files)
        listing = Listing([], found.skipped, holds_words=False)
        for sample in found.samples:
            writer = sample.writer or writers.get(_padded(stem_of(sample.name)))
            if writer is None:
                listing.skipped.append(
                    Skipped(sample.name, "not in the table of the test's writers")
                )
            else:
                writer = UNKNOWN_WRITER if writer == STRANGER else writer
                listing.samples.append(replace(sample, writer=writer))
        return listing

    def _test_writers(self, files: list[str]) -> dict[str, str]:
        """Return the writer of each test paragraph, by the paragraph's number."""
        if not (table := next(filter(None, (file_named(n, files) for n in LABEL_FILES)), None)):
            raise InputError(
                f"{self.path} has no solution.csv, which names the test paragraphs' writers in the "
                "columns image_ID and writer. Add it, or set dataset.path to a folder above both."
            )
        rows, _ = read_manifest(self.path / table)
        return {_padded(PurePosixPath(row.name).stem): _padded(row.writer) for row in rows}


def _sample_named(name: str, file: str) -> Sample | None:
    """Label a paragraph by its path, which gives no writer for a test paragraph."""
    if not (match := PARAGRAPH.fullmatch(name)):
        return None
    name = match["name"].lower()
    if match["writer"]:
        return Sample(name, _padded(match["writer"]), stem_of(name), None, ("train",), file)
    return Sample(name, "", f"test_{stem_of(name)}", None, ("test",), file)


def _padded(number: str) -> str:
    """Return a number as the file names write it. The contest's table has no leading zeros."""
    return number.zfill(3)
