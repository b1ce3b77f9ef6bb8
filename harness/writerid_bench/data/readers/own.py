"""A user's own handwriting: listed in a manifest, or labelled by its paths."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from writerid_bench.data.locations import located
from writerid_bench.data.manifest import read_manifest
from writerid_bench.data.names import file_finder, name_of
from writerid_bench.data.readers.base import ExistingFolder, FolderReader, Listing, sweep_folder
from writerid_bench.data.samples import PARTS, Sample, Skipped, word_length
from writerid_bench.data.walking import files_in, images_among
from writerid_bench.errors import InputError
from writerid_bench.settings import refuse_unknown

LONGEST_WORD = 15
"""For scripts that put no spaces between words."""
FOLDER_PER_WRITER = re.compile(r"^(?P<writer>[^/]+)/")


class OwnHandwriting(FolderReader):
    name: str | None = Field(None, pattern=r"^[\w.+-]{1,60}$")
    """What results call the dataset, in letters, digits and `._+-`. Default: the format."""

    @property
    def collection(self) -> str:
        return self.name or self.format


class Manifest(OwnHandwriting):
    """A CSV or TSV file with the columns `path`, `writer`, and perhaps `page`, `text`, `split`."""

    format: Literal["manifest"] = "manifest"
    path: Path
    """The manifest, relative to the sweep file. `~` and `${VAR}` are expanded."""
    root: ExistingFolder | None = None
    """The folder that its paths are relative to. Default: the manifest's."""

    @field_validator("path")
    @classmethod
    def _existing_file(cls, path: Path, info: ValidationInfo) -> Path:
        file = located(path, sweep_folder(info))
        if not file.is_file():
            raise ValueError(f"there is no file {file}; give the CSV or TSV that lists the images")
        return file

    @property
    def folder(self) -> Path:
        return self.root or self.path.parent

    def listing(self) -> Listing:
        listed, find = read_manifest(self.path), file_finder(self.folder)
        names = (self._within(sample.name) for sample in listed)
        samples = [replace(s, name=n, file=find(n)) for s, n in zip(listed, names, strict=True)]
        return Listing(samples, holds_words=_holds_words(samples))

    def _within(self, name: str) -> str:
        if not (path := Path(name)).is_absolute():
            return name
        return Path(os.path.relpath(path.parent.resolve(), self.folder), path.name).as_posix()


class Folder(OwnHandwriting):
    """One folder per writer, or any layout that a `pattern` describes."""

    format: Literal["folder"] = "folder"
    pattern: str | None = None
    """A regular expression that is searched for in each image's path within the folder. It has the
    named group `writer`, and may have `page`, `text` and `split`."""

    @field_validator("pattern")
    @classmethod
    def _names_the_writer(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            try:
                groups = re.compile(pattern).groupindex
            except re.error as error:
                raise ValueError(f"is not a regular expression: {error}") from error
            refuse_unknown(groups, ["writer", "page", "text", "split"])
            if "writer" not in groups:
                raise ValueError("needs a group named writer, as in '(?P<writer>[^/]+)/'")
        return pattern

    def listing(self) -> Listing:
        pattern = re.compile(self.pattern or FOLDER_PER_WRITER)
        found = [self._labelled(file, pattern) for file in images_among(files_in(self.path))]
        if not found:
            raise InputError(f"There are no images in {self.path}. Check dataset.path.")
        samples = [each for each in found if isinstance(each, Sample)]
        writers = sorted({sample.writer for sample in samples})
        if not self.pattern and writers and all(each.casefold() in PARTS for each in writers):
            raise InputError(
                f"The folders in {self.path} are {', '.join(writers)}, which are not writers. "
                "Set dataset.pattern, such as '(?P<split>[^/]+)/(?P<writer>[^/]+)/'."
            )
        skipped = [each for each in found if isinstance(each, Skipped)]
        return Listing(samples, skipped, _holds_words(samples))

    def _labelled(self, file: str, pattern: re.Pattern[str]) -> Sample | Skipped:
        name = name_of(file)
        start, _, extension = name.rpartition(".")
        match = pattern.search(name) or pattern.search(f"{start}.{extension.lower()}")
        labels = {key: value for key, value in match.groupdict().items() if value} if match else {}
        if "writer" not in labels:
            unplaced = "not in a writer's folder, and there is no dataset.pattern"
            return Skipped(name, "does not match dataset.pattern" if self.pattern else unplaced)
        split = labels.get("split", "").casefold()
        if split and split not in PARTS:
            return Skipped(name, f"its split is '{split}', not train, validation or test")
        parts = (PARTS.get(split),) if "split" in pattern.groupindex else ()
        return Sample(name, labels["writer"], labels.get("page"), labels.get("text"), parts, file)


def _holds_words(samples: Sequence[Sample]) -> bool:
    texts = [sample.text for sample in samples if sample.text] or [""]
    words, lengths = (len(text.split()) for text in texts), map(word_length, texts)
    return median(words) <= 1 and median(lengths) <= LONGEST_WORD
