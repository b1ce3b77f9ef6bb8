"""What a dataset format provides."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from writerid_bench.arrays import Image
from writerid_bench.data import filters
from writerid_bench.data.filters import Filter
from writerid_bench.data.formats import image_files
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.image_files import (
    decode_image,
    file_content,
    read_page,
    shared_checksum,
)
from writerid_bench.data.locations import located
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.keys import key_of_bytes
from writerid_bench.settings import Settings


@dataclass(frozen=True)
class Listing:
    samples: list[Sample]
    skipped: list[Skipped] = field(default_factory=list)
    holds_words: bool = True
    """Whether a sample is one word. Longer samples have their lengths binned."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the labels were read, such as which columns of a table are not used."""


class Reader(Settings):
    """The `dataset` section of a sweep file."""

    split_is_default: ClassVar[bool] = False
    """Whether the dataset's own split, if it has one, is used even where pages are known."""

    format: str
    binarise: bool = False
    """Show every method black on white (Otsu), which hides the shades of ink and paper."""

    @property
    def collection(self) -> str:
        """Within one collection, the same writer and page ids mean the same sheet of paper."""
        return self.format

    @property
    def subject(self) -> str:
        return self.collection

    @property
    def title(self) -> str:
        return self.subject + ("-binarised" if self.binarise else "")

    def filters(self) -> dict[str, Filter]:
        """Those that are asked for, by their keys, in the order in which they apply."""
        return {}

    def refuse_to_write(self, place: Path, option: str) -> None:
        """Raises if the place, which the option chose, is part of the dataset."""

    def how_to_find_more_writers(self, samples: Sequence[Sample]) -> str:
        """The step to take when all these usable samples have the same writer."""
        return "identification needs two or more"

    def how_to_add_a_split(self) -> str | None:
        """A sentence on where to get the format's published split, for a copy that lacks it."""
        return None

    def split_into_pages(self, samples: list[Sample]) -> list[Sample]:
        """The samples, with one for each page of a file that holds several."""
        return samples

    @abstractmethod
    def listing(self) -> Listing:
        """Every sample, in any order, unfiltered and without decoding an image."""

    @abstractmethod
    def signature(self, sample: Sample) -> str:
        """A cheap key that changes whenever the sample's image might."""

    @abstractmethod
    def image(self, sample: Sample) -> Image:
        """Raises `UnusableImage`."""


def _existing_folder(path: Path, info: ValidationInfo) -> Path:
    folder = located(path, sweep_folder(info))
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}; give the one that holds the dataset")
    return folder


def sweep_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""))


ExistingFolder = Annotated[Path, AfterValidator(_existing_folder)]


class FolderReader(Reader):
    """A format whose images are files below one folder, which is only ever read."""

    path: ExistingFolder
    """The dataset's folder, relative to the sweep file. `~` and `${VAR}` are expanded."""
    punctuation: bool = True
    """Keep the samples whose text has no letter or digit."""
    min_pages: int | None = Field(None, ge=1)
    """Keep only the writers who have at least this many pages."""
    writers: int | tuple[str, ...] | None = None
    """Keep only these writers: a list of ids in quotes, or a number to keep the first so many."""
    max_pages: int | None = Field(None, ge=1)
    """Keep only each writer's first so many pages."""

    @field_validator("writers", mode="before")
    @classmethod
    def _count_or_ids(cls, given: Any) -> Any:
        count = type(given) is int and given >= 2
        ids = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
        if not (given is None or count or ids):
            raise ValueError(
                'should be a number of writers from 2 up, or a list of ids such as ["007", "012"]. '
                "Put ids in quotes, since YAML reads 007 as 7"
            )
        return given

    @property
    def folder(self) -> Path:
        """What samples' files are relative to."""
        return self.path

    def filters(self) -> dict[str, Filter]:
        asked: dict[str, Filter] = {}
        if not self.punctuation:
            asked["punctuation"] = filters.without_punctuation
        if self.min_pages:
            asked["min_pages"] = partial(filters.with_pages, least=self.min_pages)
        if self.writers is not None:
            asked["writers"] = partial(filters.by_writers, wanted=self.writers)
        if self.max_pages:
            asked["max_pages"] = partial(filters.on_first_pages, most=self.max_pages)
        return asked

    def refuse_to_write(self, place: Path, option: str) -> None:
        if (place := expanded_path(place).resolve()).is_relative_to(self.path):
            raise InputError(
                f"{place} is inside the dataset's folder, which is never written to. "
                f"Choose another {option}."
            )

    def split_into_pages(self, samples: list[Sample]) -> list[Sample]:
        return image_files.split_into_pages(samples, self.folder)

    def signature(self, sample: Sample) -> str:
        file, number = self._file(sample), sample.page_in_file
        try:
            if number is None:
                return f"{key_of_bytes(file_content(file))} {sample.box}"
            return f"{shared_checksum(file)} {number} {sample.box}"
        except UnusableImage as error:
            return str(error)

    def image(self, sample: Sample) -> Image:
        file, number = self._file(sample), sample.page_in_file
        image = decode_image(file_content(file)) if number is None else read_page(file, number)
        if sample.box is None:
            return image
        left, top, right, bottom = sample.box
        if bottom > image.shape[0] or right > image.shape[1]:
            raise UnusableImage("smaller than its handwriting's box; use the image as distributed")
        return image[top:bottom, left:right]

    def _file(self, sample: Sample) -> Path:
        return self.folder / (sample.file or sample.name)
