"""He and Schomaker's lists of training and test words (FragNet, IEEE TIFS, 2020)."""

import re
from collections.abc import Sequence
from pathlib import Path

from writerid_bench.data.samples import Part
from writerid_bench.data.walking import file_named
from writerid_bench.errors import InputError

LISTS: tuple[Part, ...] = ("train", "test")
SOURCE = "https://www.ai.rug.nl/~sheng/writeridataset.html"


def how_to_add_lists(folder: Path, dataset: str) -> str:
    """Returns the sentence that tells a user without the lists how to get them."""
    return (
        f"Download He and Schomaker's {' and '.join(_names(dataset))} from {SOURCE}, and put "
        f"them in {folder}."
    )


def _names(dataset: str) -> list[str]:
    return [f"{dataset}-{part}-list.txt" for part in LISTS]


def listed_parts(
    folder: Path, files: Sequence[str], dataset: str, entry: re.Pattern[str]
) -> dict[str, Part]:
    """Each word's part by its id, the group `id` of `entry`. Empty if there are no lists."""
    names = _names(dataset)
    found = [file_named(name, files) for name in names]
    parts: dict[str, Part] = {}
    for part, name, file in zip(LISTS, names, found, strict=True) if any(found) else ():
        if file is None:
            raise InputError(
                f"{folder} has one of the word lists, but not {name}. Add it from {SOURCE}."
            )
        for number, line in numbered_lines(folder / file):
            where = f"{folder / file}, line {number}"
            if not (match := entry.search(line)):
                raise InputError(f"{where}: this names no word of {dataset}. Restore the file.")
            if parts.setdefault(match["id"], part) != part:
                raise InputError(f"{where}: this word is in both lists. Restore the files.")
    return parts


def numbered_lines(file: Path) -> list[tuple[int, str]]:
    """Without empty lines and comments. Only ids matter, so a stray byte in a word does no harm."""
    try:
        lines = map(str.strip, file.read_text("utf-8-sig", "replace").splitlines())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    return [(number, line) for number, line in enumerate(lines, 1) if line and line[0] != "#"]
