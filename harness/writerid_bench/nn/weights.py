"""Finding pretrained weights, in a local file, in the cache or else on the model hub."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from writerid_bench.errors import InputError


@dataclass(frozen=True)
class HubFile:
    """A file on the Hugging Face hub."""

    repository: str
    name: str


def cached(file: HubFile | Path) -> Path | None:
    """Return a local file's path, a hub file's in the cache, or None. This opens no connection."""
    from huggingface_hub import try_to_load_from_cache

    if isinstance(file, Path):
        return file
    path = try_to_load_from_cache(file.repository, file.name)
    return Path(path) if isinstance(path, str) else None


def fetch(file: HubFile | Path) -> Path:
    """Return the file's local path, downloading it from the hub if it is not cached."""
    from huggingface_hub import constants, hf_hub_download

    if isinstance(file, Path):
        return file
    try:
        return cached(file) or Path(hf_hub_download(file.repository, file.name))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The weights {file.repository}/{file.name} are not cached and could not be fetched "
            f"({type(error).__name__}). On a machine that reaches the model hub, run "
            f"`hf download {file.repository} {file.name}`, then copy its Hugging Face cache to "
            f"{constants.HF_HUB_CACHE}."
        ) from error


@cache
def content_key(path: Path) -> str:
    """Return the SHA-256 hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
