"""Image files as pages of grey levels on white paper, whatever their format."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from writerid_bench.arrays import Image
from writerid_bench.data.grey_levels import decode_picture
from writerid_bench.data.tiff_files import has_one_directory, is_tiff, tiff_pages
from writerid_bench.data.unusable import MOST_PAGES, TOO_MANY_PAGES, UnusableImage

__all__ = [
    "Page",
    "UnusableImage",
    "count_pages",
    "decode_image",
    "file_content",
    "pages_in",
    "read_page",
    "shared_checksum",
]

Page = Callable[[], Image]
"""Decodes one page of a file. Raises `UnusableImage`."""

START = 32
"""How many bytes it takes to know a TIFF or a PDF."""


def file_content(file: Path) -> bytes:
    with _reporting_access(file):
        return file.read_bytes()


def pages_in(source: Path | bytes) -> list[Page]:
    """The pages of a file or of its content, still to be decoded. The extension plays no part."""
    if isinstance(source, bytes):
        return _pages(source, source[:START])
    with _reporting_access(source):
        with source.open("rb", buffering=0) as stream:
            start = stream.read(START)
        return _pages(source, start)


def decode_image(content: bytes) -> Image:
    """Decodes a file that has one page."""
    page, *others = pages_in(content)
    if others:
        raise UnusableImage("several pages, but not named as a PDF or TIFF; correct its extension")
    return page()


def count_pages(file: str) -> int:
    """A file that cannot be opened counts as one page, and decoding it gives the reason."""
    try:
        with open(file, "rb") as stream:  # noqa: PTH123 (making a Path costs as much as this)
            if is_tiff(stream.peek(START)) and has_one_directory(stream):
                return 1
        return len(pages_in(Path(file)))
    except (OSError, UnusableImage):
        return 1


def read_page(file: Path, number: int) -> Image:
    """Decodes a page, counted from 1. The file is parsed once for all its pages."""
    pages = _recent_pages(file, _version(file))
    if not 1 <= number <= len(pages):
        raise UnusableImage("no such page in the file; pages are counted from 1")
    return pages[number - 1]()


def shared_checksum(file: Path) -> str:
    """A checksum of a file, computed once for all its pages."""
    return _recent_checksum(file, _version(file))


def _pages(source: Path | bytes, start: bytes) -> list[Page]:
    if is_tiff(start):
        pages = tiff_pages(source)
    elif start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        from writerid_bench.data.pdf_files import pdf_pages

        pages = pdf_pages(source)
    else:
        return [
            lambda: decode_picture(file_content(source) if isinstance(source, Path) else source)
        ]
    if len(pages) > MOST_PAGES:
        raise UnusableImage(TOO_MANY_PAGES)
    return pages


@lru_cache(maxsize=32)
def _recent_pages(file: Path, version: object) -> list[Page]:
    return pages_in(file)


@lru_cache(maxsize=1)
def _recent_checksum(file: Path, version: object) -> str:
    with _reporting_access(file), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _version(file: Path) -> object:
    """A value that changes when the file does, even if its modification time is put back."""
    with _reporting_access(file):
        status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _reporting_access(file: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if file.with_name(f".{file.name}.icloud").exists():
            raise UnusableImage("kept only in iCloud; download it to this computer") from error
        if file.is_symlink():
            raise UnusableImage("a link to a missing file; restore what it points to") from error
        raise UnusableImage("no such file") from error
    except OSError as error:
        raise UnusableImage(f"unreadable file: {error.strerror}") from error
