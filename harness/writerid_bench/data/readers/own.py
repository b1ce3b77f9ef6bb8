"""The readers for a user's own handwriting, which is labelled by a manifest or by its paths."""

import posixpath
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Literal

from pydantic import Field, field_validator

from writerid_bench.data.locations import ExistingFolder, SweepPath
from writerid_bench.data.manifest import Columns, read_manifest
from writerid_bench.data.manifest_paths import find_files
from writerid_bench.data.paths import files_in, images_among, portable_name
from writerid_bench.data.readers.base import FolderReader, Listing, Reader
from writerid_bench.data.samples import Sample, Skipped, looks_like_a_part, part_named, word_length
from writerid_bench.errors import InputError
from writerid_bench.settings import refuse_unknown

LONGEST_WORD = 15
"""Longer texts are not taken for single words, since some scripts put no spaces between words."""
FOLDER_PER_WRITER = "^(?P<writer>[^/]+)/"
FIRST_NAMES = {"Dev", "Val"}
SECONDS_PER_NAME = 0.0001
"""The processor time that a pattern may take on average."""
SLACK_SECONDS = 1.0
"""How far a pattern may fall behind that average."""


class OwnHandwriting(FolderReader):
    """The settings that the `manifest` and `folder` formats share."""

    split_is_default = True

    name: str | None = Field(None, pattern=r"^[\w.+-]{1,60}$")
    """The dataset's name in results, in letters, digits and `._+-`. Default: the format."""

    @property
    def collection(self) -> str:
        """The name that the user gave the dataset, or else its format."""
        return self.name or self.format

    def shares_writer_ids(self, other: Reader) -> bool:
        """Return whether the user has given this dataset the name of the other's corpus."""
        return self.name == other.collection


class Manifest(OwnHandwriting):
    """A CSV file, workbook or Parquet file that lists each image with its writer."""

    format: Literal["manifest"] = "manifest"
    path: SweepPath
    """The manifest, relative to the sweep file. `~` and `${VAR}` are expanded."""
    root: ExistingFolder | None = None
    """The folder that the manifest's paths are relative to. Default: the manifest's own folder."""
    columns: Columns = Columns()
    """The columns for `path`, `writer`, `page`, `text` and `split`, as in `{writer: hand}`.
    `null` leaves a role unused. Default: the columns with the usual names."""
    sheet: str | None = None
    """The workbook's sheet to read. Default: the only one that lists images."""

    @field_validator("path")
    @classmethod
    def _existing_file(cls, file: Path) -> Path:
        if not file.is_file():
            raise ValueError(f"there is no file {file}; give the table that lists the images")
        return file

    @property
    def folder(self) -> Path:
        """The folder that the manifest's paths are relative to."""
        return self.root or self.path.parent

    def listing(self) -> Listing:
        """List a sample for each row of the manifest, and find the file that its path means."""
        listed, table_notes = read_manifest(self.path, self.columns, self.sheet)
        samples, skipped, path_notes = find_files(listed, self.folder)
        return Listing(samples, skipped, _holds_words(samples), table_notes + path_notes)


class Folder(OwnHandwriting):
    """One folder per writer, or any layout that a `pattern` describes."""

    format: Literal["folder"] = "folder"
    pattern: str | None = None
    """A regular expression that reads the labels from each image's path within the folder. It has
    the named group `writer`, and may have `page`, `text` and `split`."""

    @field_validator("pattern")
    @classmethod
    def _names_the_writer(cls, pattern: str | None) -> str | None:
        import regex

        if pattern is not None:
            try:
                groups = regex.compile(pattern).groupindex
            except regex.error as error:
                raise ValueError(f"is not a regular expression: {error}") from error
            refuse_unknown(groups, ["writer", "page", "text", "split"])
            if "writer" not in groups:
                raise ValueError("needs a group named writer, as in '(?P<writer>[^/]+)/'")
        return pattern

    def listing(self) -> Listing:
        """List the images below the folder, with the labels that their paths give."""
        if not (files := images_among(files_in(self.path))):
            raise InputError(f"There are no images in {self.path}. Check dataset.path.")
        matches = _search_each(self.pattern or FOLDER_PER_WRITER, list(map(portable_name, files)))
        found = [self._labelled(*each) for each in zip(files, matches, strict=True)]
        samples = [each for each in found if isinstance(each, Sample)]
        self._refuse_split_folders(sorted({sample.writer for sample in samples}))
        skipped = [each for each in found if isinstance(each, Skipped)]
        return Listing(samples, skipped, _holds_words(samples))

    def _labelled(self, file: str, groups: dict[str, str | None]) -> Sample | Skipped:
        name = portable_name(file)
        labels = {key: value for key, value in groups.items() if value}
        if "writer" not in labels:
            no_writer = "not in a writer's folder, and there is no dataset.pattern"
            return Skipped(name, "does not match dataset.pattern" if self.pattern else no_writer)
        split = labels.get("split", "").casefold()
        if not (part := part_named(split)) and split:
            return Skipped(name, f"its split is '{split}', not train, validation or test")
        parts = (part,) if "split" in groups else ()
        return Sample(name, labels["writer"], labels.get("page"), labels.get("text"), parts, file)

    def _refuse_split_folders(self, writers: Sequence[str]) -> None:
        splits = list(filter(looks_like_a_part, writers))
        # A pattern is trusted further, so that writers can be called test1 and test2.
        trusted = self.pattern and len(set(map(part_named, splits))) < 2
        if not trusted and not set(splits) <= FIRST_NAMES:
            raise InputError(
                f"The folders in {self.path} include {', '.join(splits[:6])}, which are not "
                "writers but parts of a split. If writers' folders lie inside them, set "
                "dataset.pattern to '(?P<split>[^/]+)/(?P<writer>[^/]+)/'. If not, move them out, "
                f"or set it to '{FOLDER_PER_WRITER}' to take every folder for a writer."
            )

    def how_to_find_more_writers(self, samples: Sequence[Sample]) -> str:
        """Return advice on the path or pattern, for a folder that seems to hold one writer."""
        folders = {posixpath.dirname(sample.name) for sample in samples}
        if len(folders) > 1 and (shared := posixpath.commonpath(list(folders))):
            return f"set dataset.path to {self.path / shared}, if the writers' folders lie there"
        return "give each writer a folder, or set dataset.pattern to the place of their ids"


def _search_each(pattern: str, names: Sequence[str]) -> Iterator[dict[str, str | None]]:
    """Yield the pattern's groups in each name, and refuse a pattern that is too slow."""
    import regex

    search, slack = regex.compile(pattern).search, SLACK_SECONDS
    for name in names:
        stem, _, extension = name.rpartition(".")
        started, match = time.thread_time(), None
        try:
            for spelling in dict.fromkeys((name, f"{stem}.{extension.lower()}")):
                match = match or search(spelling, timeout=SLACK_SECONDS)
            slack = min(slack + SECONDS_PER_NAME - (time.thread_time() - started), SLACK_SECONDS)
        except TimeoutError:
            slack = 0
        if slack <= 0:
            raise InputError(
                f"dataset.pattern is too slow on names such as {name}. Avoid a repeat within a "
                r"repeat: write '\w+' for '(\w+_?)+', and '[^/]+' for '.*'."
            )
        yield match.groupdict() if match else {}


def _holds_words(samples: Sequence[Sample]) -> bool:
    texts = [sample.text for sample in samples if sample.text] or [""]
    words, lengths = (len(text.split()) for text in texts), map(word_length, texts)
    return median(words) <= 1 and median(lengths) <= LONGEST_WORD
