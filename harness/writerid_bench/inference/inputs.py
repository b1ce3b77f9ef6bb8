"""Listing the pages of the files, folders, bytes and arrays that a model is given."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.data.formats.errors import UnusableImage
from writerid_bench.data.formats.image_files import ScanReader, read_scan, scans_in
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.paths import files_in, images_among, page_name, split_page_name
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path

NewImage = str | os.PathLike[str] | bytes | Image
"""An image to ask a model about: its file's path or content, or its array of grey levels."""
NewImages = NewImage | Iterable[NewImage]


class Page(NamedTuple):
    """A page that is not yet decoded, with its file and its number there if it has them."""

    name: str
    read: ScanReader
    file: Path | None = None
    number: int | None = None


def named_pages(images: NewImages | Iterable[Page]) -> Iterator[Page]:
    """Yield every page of the images, not yet decoded, with its name.

    A folder stands for the files below it. An image without a path is named by its position.
    """
    if isinstance(images, str | bytes | os.PathLike | np.ndarray):
        images = [images]
    for position, image in enumerate(images):
        if isinstance(image, Page):
            yield image
        elif isinstance(image, bytes):
            yield from _pages(f"image {position}", image)
        elif not isinstance(image, str | os.PathLike):
            yield Page(f"image {position}", partial(Scan, np.asarray(image)))
        else:
            yield from _pages_at(os.fspath(image))


def _pages_at(name: str) -> Iterator[Page]:
    path, (file, number) = expanded_path(name), split_page_name(name)
    if number is not None and not path.exists():
        path = expanded_path(file)
        yield Page(name, partial(read_scan, path, number), path, number)
    elif not path.is_dir():
        yield from _pages(name, path)
    elif files := images_among(files_in(path)):
        for file in files:
            yield from _pages(str(path / file), path / file)
    else:
        raise InputError(f"There are no images in {path}. Give image files or their folder.")


def _pages(name: str, source: Path | bytes) -> list[Page]:
    try:
        pages = scans_in(source)
    except UnusableImage as error:
        return [Page(name, partial(_refuse, str(error)))]
    file = source if isinstance(source, Path) else None
    if len(pages) == 1:
        return [Page(name, pages[0], file)]
    return [Page(page_name(name, n), page, file, n) for n, page in enumerate(pages, 1)]


def _refuse(reason: str) -> Scan:
    raise UnusableImage(reason)
