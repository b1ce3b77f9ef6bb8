"""The files of a dataset's folder."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from writerid_bench.errors import InputError

CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
# The last three cannot be decoded, but may be scans, and so must be listed as left out.
IMAGE_FILE = re.compile(
    r"\.(png|tiff?|jpe?g|jfif|bmp|gif|webp|p[bgpn]m|jp2|avif|heic|heif|pdf)$", re.IGNORECASE
)


def files_in(folder: Path) -> list[str]:
    """POSIX paths at any depth, without what archivers and file browsers leave."""
    real = folder.resolve()
    return sorted(_walk(folder, "", {real, *real.parents}))


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Mend or remove it.") from error
    for entry in entries:
        if entry.name.startswith(CLUTTER):
            continue
        # DirEntry.is_dir raises on a link to itself.
        if not (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):
            yield prefix + entry.name
        elif (real := Path(entry).resolve()) not in above:
            yield from _walk(real, f"{prefix}{entry.name}/", above | {real})


def images_among(files: Iterable[str]) -> list[str]:
    return list(filter(IMAGE_FILE.search, files))


def file_named(name: str, files: Iterable[str]) -> str | None:
    """The least deep one, in either case."""
    ending = f"/{name.lower()}"
    found = (file for file in files if f"/{file.lower()}".endswith(ending))
    return min(found, key=lambda file: file.count("/"), default=None)
