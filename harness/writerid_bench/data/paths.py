"""Listing a dataset's image files, and naming them in the same way on every system."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from writerid_bench.errors import InputError

UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
PAGED_SUFFIXES = (".pdf", ".tif", ".tiff", ".btf", ".tf8", ".ptif")
"""The extensions of the files that may hold several pages."""

CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
READABLE = (
    "png|p?tif|tiff|btf|tf8|jpe?g|jpe|jfif|mpo|bmp|gif|webp|p[bgpn]m|jp[2fx]|j2k|avif|hei[cf]|hif"
    "|pdf"
)
# These cannot be decoded, but may be scans, and so must be listed as left out.
UNREADABLE = (
    "dng|cr[23w]|nef|nrw|arw|orf|raf|rw2|pef|srw|iiq|3fr|djvu?|jxl|jxr|jpm|jbig2|jb2|ps[db]|xcf|tga"
    "|pcx|svg|eps|o?xps"
)
IMAGE_FILE = re.compile(rf"\.({READABLE}|{UNREADABLE})$", re.IGNORECASE)
ICLOUD_PLACEHOLDER = re.compile(r"\.(?P<name>[^.].*)\.icloud")


def portable_name(file: str) -> str:
    """Return a file's path as text that is the same on every system.

    Accents are composed, since macOS decomposes them, and bytes that are not UTF-8 are escaped.
    """
    escaped = UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:X}", file)
    return unicodedata.normalize("NFC", escaped)


def page_name(file: str, number: int) -> str:
    """Return a name such as `scan.pdf#2` for one page of a file, counted from 1."""
    return f"{file}#{number}"


def split_page_name(name: str) -> tuple[str, int | None]:
    """Return the file and page number in a name such as `a.pdf#2`, or else the name and None."""
    file, _, number = name.rpartition("#")
    if number.isdecimal() and len(number) < 10 and file.lower().endswith(PAGED_SUFFIXES):
        return file, int(number)
    return name, None


def stem_of(name: str) -> str:
    """Return the last part of a POSIX path, without its extension."""
    return name.rpartition("/")[2].rpartition(".")[0]


def files_in(folder: Path) -> list[str]:
    """Return the sorted, relative POSIX paths of all files below a folder, less hidden clutter."""
    real = folder.resolve()
    return sorted(_walk(folder, "", {real, *real.parents}))


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Mend or remove it.") from error
    for entry in entries:
        if entry.name.startswith(CLUTTER):
            # An image that iCloud has taken off the disk is listed, to be reported as left out.
            if (stub := ICLOUD_PLACEHOLDER.fullmatch(entry.name)) and images_among([stub["name"]]):
                yield prefix + stub["name"]
            continue
        # DirEntry.is_dir raises on a link to itself.
        if not (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):
            yield prefix + entry.name
        elif (real := Path(entry).resolve()) not in above:
            yield from _walk(real, f"{prefix}{entry.name}/", above | {real})


def images_among(files: Iterable[str]) -> list[str]:
    """Return the files that are named as images or PDFs, even in formats that cannot be read."""
    return list(filter(IMAGE_FILE.search, files))


def file_named(name: str, files: Iterable[str]) -> str | None:
    """Return the least deeply nested file that has this name in any letter case, or None."""
    ending = f"/{name.lower()}"
    found = (file for file in files if f"/{file.lower()}".endswith(ending))
    return min(found, key=lambda file: file.count("/"), default=None)
