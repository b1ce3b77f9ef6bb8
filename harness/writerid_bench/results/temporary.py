"""Temporary folders that do not outlive a killed command for good."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from writerid_bench.results.scratch import renamed_into_place


class _DiscardedError(Exception):
    """Ends the block of a scratch folder so that it replaces nothing."""


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """Gives a private folder under `parent`, and deletes those that killed commands left there."""
    with suppress(_DiscardedError), renamed_into_place(parent / "unused") as folder:
        folder.mkdir()
        yield folder
        raise _DiscardedError
