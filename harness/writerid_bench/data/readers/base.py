"""The base classes of dataset readers: `Reader`, and `FolderReader` for images in files."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, field_validator

from writerid_bench.arrays import Image
from writerid_bench.data import filters
from writerid_bench.data.filters import Filter
from writerid_bench.data.formats import image_files
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.layout_xml import xml_files_of
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.locations import ExistingFolder
from writerid_bench.data.outlines import within_outlines
from writerid_bench.data.paths import images_among, portable_name
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.keys import key_of_bytes
from writerid_bench.settings import Settings

Labeller = Callable[[str, str], Sample | None]
"""A function that makes a sample of an image's name and file, or None if the name does not fit."""


@dataclass(frozen=True)
class Listing:
    """The samples that a reader has found, and the files that it could not label."""

    samples: list[Sample]
    skipped: list[Skipped] = field(default_factory=list)
    holds_words: bool = True
    """Whether a sample is one word. Longer samples have their lengths binned."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the labels were read, such as which columns of a table are not used."""


class Reader(Settings):
    """The `dataset` section of a sweep file. Each subclass reads one dataset format."""

    split_is_default: ClassVar[bool] = False
    """Whether the dataset's own split, if it has one, is used even where pages are known."""

    format: str
    binarise: bool = False
    """Binarise every image to black on white (Otsu), which hides the shades of ink and paper."""

    @property
    def collection(self) -> str:
        """The name of the corpus within which equal writer and page ids mean the same real page."""
        return self.format

    @property
    def base_title(self) -> str:
        """The dataset's display name without the mark for binarising, such as `iam-words`."""
        return self.collection

    @property
    def title(self) -> str:
        """The dataset's display name in results, such as `iam-words-binarised`."""
        return self.base_title + ("-binarised" if self.binarise else "")

    @property
    def reads_files(self) -> bool:
        """Whether the images come from files, and so may be near-copies of each other."""
        return False

    @property
    def modules(self) -> list[str]:
        """The modules whose code decodes the reader's images."""
        return [type(self).__module__]

    def shares_writer_ids(self, other: "Reader") -> bool:
        """Return whether a writer's id means the same person in another reader's dataset."""
        return self.collection == other.collection

    def filters(self) -> dict[str, Filter]:
        """Return the filters that the settings ask for, by key, in the order that they apply."""
        return {}

    def refuse_to_write(self, target: Path, option: str) -> None:
        """Raise `InputError` if `target`, which `option` chose, lies inside the dataset."""

    def how_to_find_more_writers(self, samples: Sequence[Sample]) -> str:
        """Return advice for a user whose usable samples all have the same writer."""
        return "identification needs two or more"

    def how_to_add_a_split(self) -> str | None:
        """Return a sentence on where to get the format's published split, if it has one."""
        return None

    def split_into_pages(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples, with each multi-page file replaced by a sample for each page."""
        return samples

    @abstractmethod
    def listing(self) -> Listing:
        """List every sample with its labels, in any order, without filtering or decoding."""

    @abstractmethod
    def signature(self, sample: Sample) -> str:
        """Return a cheap cache key that changes whenever the sample's image might."""

    @abstractmethod
    def scan(self, sample: Sample) -> Scan:
        """Return the sample's grey levels and resolution tags, or raise `UnusableImage`."""

    def image(self, sample: Sample) -> Image:
        """Return the sample's grey levels alone, or raise `UnusableImage`."""
        return self.scan(sample).image

    def outlined(self, sample: Sample, image: Image) -> Image:
        """Return the sample's image less all outside its outlines, or else the same array."""
        return image


class FolderReader(Reader):
    """A reader of image files below one folder, which is never written to."""

    path: ExistingFolder
    """The dataset's folder, relative to the sweep file. `~` and `${VAR}` are expanded."""
    outlines: bool = True
    """Keep only the text lines of an image that has an ALTO or PAGE XML file beside it."""
    punctuation: bool = True
    """Keep the samples whose text has no letter or digit."""
    min_pages: int | None = Field(None, ge=1)
    """Keep only the writers who have at least this many pages."""
    writers: int | tuple[str, ...] | None = None
    """Keep only these writers: a list of ids in quotes, or how many to keep, the first by id."""
    max_pages: int | None = Field(None, ge=1)
    """Keep only this many pages of each writer, the first by page id."""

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
    def reads_files(self) -> bool:
        """True, since the images are files."""
        return True

    @property
    def folder(self) -> Path:
        """The folder that the samples' files are relative to."""
        return self.path

    def filters(self) -> dict[str, Filter]:
        """Return the filters on punctuation, pages and writers that the settings ask for."""
        asked: dict[str, Filter] = {}
        if not self.punctuation:
            asked["punctuation"] = filters.without_punctuation
        if self.min_pages:
            asked["min_pages"] = partial(filters.with_min_pages, least=self.min_pages)
        if self.writers is not None:
            asked["writers"] = partial(filters.by_writers, wanted=self.writers)
        if self.max_pages:
            asked["max_pages"] = partial(filters.on_first_pages, most=self.max_pages)
        return asked

    def refuse_to_write(self, target: Path, option: str) -> None:
        """Raise `InputError` if `target`, which `option` chose, is in the dataset's folder."""
        if (target := expanded_path(target).resolve()).is_relative_to(self.path):
            raise InputError(
                f"{target} is inside the dataset's folder, which is never written to. "
                f"Choose another {option}."
            )

    def split_into_pages(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples, with each multi-page PDF or TIFF replaced by its pages."""
        return image_files.split_into_pages(samples, self.folder)

    def signature(self, sample: Sample) -> str:
        """Return a hash of the sample's file and any XML, together with its page number and box."""
        file, number = self._file(sample), sample.page_in_file
        files = [file, *xml_files_of(file)] if self.outlines else [file]
        return f"{[_checksum(each, shared=bool(number)) for each in files]} {number} {sample.box}"

    def scan(self, sample: Sample) -> Scan:
        """Decode the sample's file into grey levels, cropped to the sample's box if it has one."""
        scan = image_files.read_scan(self._file(sample), sample.page_in_file)
        if sample.box is None:
            return scan
        left, top, right, bottom = sample.box
        if bottom > scan.image.shape[0] or right > scan.image.shape[1]:
            raise UnusableImage("smaller than its handwriting's box; use the image as distributed")
        return Scan(scan.image[top:bottom, left:right], scan.dpi)

    def outlined(self, sample: Sample, image: Image) -> Image:
        """Return the sample's image less all outside the lines of its ALTO or PAGE file, if any."""
        if sample.box or not self.outlines:
            return image
        return within_outlines(image, self._file(sample), sample.page_in_file)

    def list_by_name(
        self, files: Iterable[str], label: Labeller, example: str, advice: str
    ) -> Listing:
        """List the images that `label` can read. If there are none, the error gives `advice`."""
        listing = Listing([])
        for file in images_among(files):
            if sample := label(name := portable_name(file), file):
                listing.samples.append(sample)
            else:
                listing.skipped.append(Skipped(name, f"not named like {example}"))
        if not listing.samples:
            raise InputError(f"There are no images named like {example} in {self.path}. {advice}")
        return listing

    def _file(self, sample: Sample) -> Path:
        return self.folder / (sample.file or sample.name)


def _checksum(file: Path, *, shared: bool) -> str:
    """Return a hash of a file, which its pages may share, or else the reason that it has none."""
    try:
        if shared:
            return image_files.shared_checksum(file)
        return key_of_bytes(image_files.file_content(file))
    except UnusableImage as error:
        return str(error)
