"""Base classes for the JSON that is stored, all of which carries a format version."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write

FORMAT = 1


def refuse_newer(origin: Path, kind: str, found: int, known: int) -> None:
    """Raise an InputError if a file's format is newer than this version can read."""
    if found > known:
        raise InputError(
            f"{origin} has {kind} format {found}, and this version reads up to {known}. "
            "Upgrade writerid-bench."
        )


class Frozen(BaseModel):
    """An immutable pydantic model."""

    model_config = ConfigDict(frozen=True)


class Stored(Frozen):
    """An immutable model that is stored as JSON, with the version of its format."""

    format: int = FORMAT

    @classmethod
    def parse(cls, content: bytes | str, origin: Path) -> Self:
        """Parse JSON that was read from `origin`, refusing a newer format."""
        fields = json.loads(content)
        refuse_newer(origin, "stored", fields["format"], FORMAT)
        return cls.model_validate(fields)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a JSON file, and raise an InputError if it is damaged."""
        try:
            return cls.parse(path.read_bytes(), path)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged. Delete it and run its sweep again.") from error

    def write(self, path: Path) -> None:
        """Write this model to a JSON file atomically."""
        with atomic_write(path) as scratch:
            scratch.write_text(self.model_dump_json(), "utf-8")
