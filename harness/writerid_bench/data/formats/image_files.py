"""Reading the pages of an image file of any supported format, as grey levels on white paper."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from writerid_bench.arrays import Image
from writerid_bench.data.formats.errors import MAX_PAGES, TOO_MANY_PAGES, UnusableImage
from writerid_bench.data.formats.pixels import decode_picture
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.formats.tiff import has_one_directory, is_tiff, tiff_pages
from writerid_bench.data.paths import PAGED_SUFFIXES, page_name, split_page_name
from writerid_bench.data.samples import Sample
from writerid_bench.files import checksum

ScanReader = Callable[[], Scan]
"""A function that decodes one page of a file, or raises `UnusableImage`."""

START = 32
"""How many bytes it takes to know a TIFF or a PDF."""


def file_content(file: Path) -> bytes:
    """Return an image file's bytes, or raise `UnusableImage` with the reason that it cannot."""
    with _reporting_access(file):
        return file.read_bytes()


def scans_in(source: Path | bytes) -> list[ScanReader]:
    """Return a decoding function for each page of a file, whose content decides its format."""
    if isinstance(source, bytes):
        return _pages(source, source[:START])
    with _reporting_access(source):
        with source.open("rb", buffering=0) as stream:
            start = stream.read(START)
        return _pages(source, start)


def decode_image(content: bytes) -> Image:
    """Decode the bytes of a single-page image file into grey levels, or raise `UnusableImage`."""
    return _only_scan(content).image


def _only_scan(content: bytes) -> Scan:
    page, *others = scans_in(content)
    if others:
        raise UnusableImage("several pages, but not named as a PDF or TIFF; correct its extension")
    return page()


def count_pages(file: str) -> int:
    """Return a file's number of pages, or 1 if it is unreadable, so that decoding reports why."""
    try:
        with open(file, "rb") as stream:  # noqa: PTH123 (making a Path costs as much as this)
            if is_tiff(stream.peek(START)) and has_one_directory(stream):
                return 1
        return len(scans_in(Path(file)))
    except (OSError, UnusableImage):
        return 1


def read_scan(file: Path, number: int | None) -> Scan:
    """Decode a file's page, counted from 1, or without a number its only page."""
    if number is None:
        return _only_scan(file_content(file))
    pages = _recent_pages(file, _version(file))
    if not 1 <= number <= len(pages):
        raise UnusableImage("no such page in the file; pages are counted from 1")
    return pages[number - 1]()


def shared_checksum(file: Path) -> str:
    """Return a file's checksum, which is cached so that all its pages share one computation."""
    return _recent_checksum(file, _version(file))


def _pages(source: Path | bytes, start: bytes) -> list[ScanReader]:
    if is_tiff(start):
        pages = tiff_pages(source)
    elif start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        from writerid_bench.data.formats.pdf import pdf_pages

        pages = pdf_pages(source)
    else:
        return [
            lambda: decode_picture(file_content(source) if isinstance(source, Path) else source)
        ]
    if len(pages) > MAX_PAGES:
        raise UnusableImage(TOO_MANY_PAGES)
    return pages


@lru_cache(maxsize=32)
def _recent_pages(file: Path, version: object) -> list[ScanReader]:
    """Parse a file once for all its pages."""
    return scans_in(file)


@lru_cache(maxsize=8)
def _recent_checksum(file: Path, version: object) -> str:
    with _reporting_access(file):
        return checksum(file)


def _version(file: Path) -> object:
    """Return a value that changes with the file, even if its modification time is put back."""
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


def split_into_pages(samples: Sequence[Sample], folder: Path) -> list[Sample]:
    """Replace each file of several pages by its pages. The samples stay in order of name."""
    by_name = {sample.name: _with_named_page(sample, folder) for sample in samples}
    for sample in list(by_name.values()):
        file = sample.file or sample.name
        if sample.page_in_file is not None or not file.lower().endswith(PAGED_SUFFIXES):
            continue
        if (count := count_pages(f"{folder}/{file}")) > 1:
            del by_name[sample.name]
            for number in range(1, count + 1):
                name = page_name(sample.name, number)
                # The file's text is not that of each page, and a page's own row says more.
                page = replace(sample, name=name, text=None, file=file, page_in_file=number)
                by_name.setdefault(name, page)
    return _with_page_ids([by_name[name] for name in sorted(by_name)])


def _with_named_page(sample: Sample, folder: Path) -> Sample:
    """Point a sample such as `a.pdf#2` at its file and page, unless a file has that very name."""
    file, number = split_page_name(whole := sample.file or sample.name)
    if number is None or (folder / whole).exists():
        return sample
    return replace(sample, file=file, page_in_file=number)


def _with_page_ids(samples: list[Sample]) -> list[Sample]:
    """Use a page's name as its page id, where that leaves no other sample without one."""
    if any(sample.page for sample in samples):
        return [
            replace(each, page=each.name) if each.page_in_file and not each.page else each
            for each in samples
        ]
    # Other images may be words cropped from one page. And page ids would make the default split
    # pass over the dataset's own.
    only_documents = all(
        not each.parts and (each.page_in_file or each.name.lower().endswith(PAGED_SUFFIXES))
        for each in samples
    )
    if only_documents and 2 * sum(bool(each.page_in_file) for each in samples) >= len(samples):
        return [replace(each, page=each.name) for each in samples]
    return samples
