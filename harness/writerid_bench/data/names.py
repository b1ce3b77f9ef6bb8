"""The names that a dataset's files go by."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path

UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
PAGED_SUFFIXES = (".pdf", ".tif", ".tiff", ".btf", ".tf8", ".ptif")
"""The extensions of the files that may hold several pages."""


def name_of(file: str) -> str:
    """The same text on every system: macOS decomposes accents, and old archives are not UTF-8."""
    escaped = UNDECODED_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:X}", file)
    return unicodedata.normalize("NFC", escaped)


def file_finder(folder: Path) -> Callable[[str], str]:
    """Undoes `name_of`: gives the spelling that the disk has for a name within the folder."""

    @cache
    def spellings(parent: str) -> dict[str, str]:
        return {name_of(each.name): each.name for each in (folder / parent).glob("*")}

    def find(name: str) -> str:
        if (name.isascii() and "%" not in name) or os.path.lexists(folder / name):
            return name
        parent, last = posixpath.split(name)
        return posixpath.join(parent := find(parent), spellings(parent).get(last, last))

    return find


def page_name(file: str, number: int) -> str:
    """The name of one page, counted from 1, of a file that holds several."""
    return f"{file}#{number}"


def split_page_name(name: str) -> tuple[str, int | None]:
    """Undoes `page_name`. Any other name comes back whole, with no number."""
    file, _, number = name.rpartition("#")
    if number.isdecimal() and len(number) < 10 and file.lower().endswith(PAGED_SUFFIXES):
        return file, int(number)
    return name, None


def stem_of(name: str) -> str:
    return name.rpartition("/")[2].rpartition(".")[0]
