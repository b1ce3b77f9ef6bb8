"""What a dataset format provides."""

import os
import re
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from pydantic import ValidationInfo, field_validator

from writerid_bench.arrays import Image
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.keys import key_of_bytes
from writerid_bench.settings import Settings


@dataclass(frozen=True)
class Listing:
    samples: list[Sample]
    skipped: list[Skipped] = field(default_factory=list)


class Reader(Settings):
    """The `dataset` section of a sweep file."""

    format: str

    @property
    def title(self) -> str:
        return self.format

    @property
    def holds_words(self) -> bool:
        """Whether a sample is one word. Longer samples have their lengths binned."""
        return True

    @abstractmethod
    def listing(self) -> Listing:
        """Every sample, in any order, without decoding an image."""

    @abstractmethod
    def signature(self, sample: Sample) -> str:
        """A cheap key that changes whenever the sample's image might."""

    @abstractmethod
    def image(self, sample: Sample) -> Image | None:
        """None if it cannot be decoded."""


class FolderReader(Reader):
    """A format whose images are files below one folder, which is only ever read."""

    path: Path
    """The dataset's folder, relative to the sweep file. `~` and `${VAR}` are expanded."""

    @field_validator("path")
    @classmethod
    def _locate(cls, path: Path, info: ValidationInfo) -> Path:
        expanded = expanded_path(os.path.expandvars(path))
        if unset := re.search(r"\$\{(\w+)\}", str(expanded)):
            raise ValueError(f"the environment variable {unset[1]} is not set; export it")
        folder = Path((info.context or {}).get("folder", ""), expanded).resolve()
        if not folder.is_dir():
            raise ValueError(f"there is no folder {folder}; give the one that holds the dataset")
        return folder

    @property
    def root(self) -> Path:
        """What samples' names are relative to."""
        return self.path

    def png_files(self, subfolder: str = "") -> list[str]:
        """Names of the PNG files at any depth, without the hidden ones that archivers leave."""
        names = []
        for folder, subfolders, files in os.walk(self.root / subfolder, followlinks=True):
            subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
            within = Path(folder).relative_to(self.root)
            names += [
                (within / file).as_posix()
                for file in files
                if file.lower().endswith(".png") and not file.startswith(".")
            ]
        return sorted(names)

    def signature(self, sample: Sample) -> str:
        return key_of_bytes(self._content(sample))

    def image(self, sample: Sample) -> Image | None:
        encoded = np.frombuffer(self._content(sample), np.uint8)
        decoded = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE) if encoded.size else None
        return None if decoded is None else np.asarray(decoded, np.uint8)

    def _content(self, sample: Sample) -> bytes:
        file = self.root / sample.name
        try:
            return file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}. Mend or remove it.") from error
