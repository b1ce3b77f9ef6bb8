"""New images on their way to a model."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from writerid_bench.arrays import Image
from writerid_bench.data.image_files import Page, pages_in, read_page
from writerid_bench.data.names import page_name, split_page_name
from writerid_bench.data.paper import is_blank
from writerid_bench.data.unusable import UnusableImage
from writerid_bench.data.walking import files_in, images_among
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path

NewImage = str | os.PathLike[str] | bytes | Image
"""An image file's path or content, or its grey levels."""


def named_pages(images: Iterable[NewImage]) -> Iterator[tuple[str, Page]]:
    """Every page of the images, with its name and still to be decoded.

    A folder stands for the files below it. An image without a path is named by its position.
    """
    for position, image in enumerate(images):
        if isinstance(image, bytes):
            yield from _pages(f"image {position}", image)
        elif not isinstance(image, str | os.PathLike):
            yield f"image {position}", partial(np.asarray, image)
        else:
            yield from _pages_at(os.fspath(image))


def _pages_at(name: str) -> Iterator[tuple[str, Page]]:
    path, (file, number) = expanded_path(name), split_page_name(name)
    if number is not None and not path.exists():
        yield name, partial(read_page, expanded_path(file), number)
    elif not path.is_dir():
        yield from _pages(name, path)
    elif files := images_among(files_in(path)):
        for file in files:
            yield from _pages(str(path / file), path / file)
    else:
        raise InputError(f"There are no images in {path}. Give image files or their folder.")


def _pages(name: str, source: Path | bytes) -> list[tuple[str, Page]]:
    try:
        pages = pages_in(source)
    except UnusableImage as error:
        return [(name, partial(_refuse, str(error)))]
    if len(pages) == 1:
        return [(name, pages[0])]
    return [(page_name(name, number), page) for number, page in enumerate(pages, 1)]


def _refuse(reason: str) -> Image:
    raise UnusableImage(reason)


def handwriting(page: Page) -> Image:
    """Decodes a page. Raises `UnusableImage` if it cannot be read or is blank."""
    image = page()
    if image.ndim != 2 or image.dtype != np.uint8 or not image.size:
        raise UnusableImage("not a path, a file's bytes or a (height, width) array of uint8")
    if is_blank(image):
        raise UnusableImage("blank image")
    return image
