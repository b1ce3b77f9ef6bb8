"""A sweep's last attempt: when it was, how it ended, and which file it came from."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote, unquote_to_bytes

import psutil

from writerid_bench.stored import Frozen, Stored

Outcome = Literal[
    "finished",
    "unfinished",
    "interrupted",
    "refused",
    "crashed",
    "trials failed",
    "tracking failed",
    "file missing",
    "retired",
]
"""An attempt is "unfinished" from its start, so that a killed run needs to write nothing."""


class Origin(Frozen):
    """Where a sweep file lies. Its paths are percent-encoded, and are never published."""

    file: str
    from_workspace: str | None = None
    """The path relative to the workspace, which survives a move of both."""
    checkout: str | None = None
    """A key that the file has in every checkout of its repository."""

    @classmethod
    def of(cls, file: Path, workspace: Path, checkout: str | None) -> Self:
        """Return the origin of a sweep file that runs in `workspace`."""
        paths = (file, os.path.relpath(file, workspace))
        absolute, relative = (quote(os.fsencode(path)) for path in paths)
        return cls(file=absolute, from_workspace=relative, checkout=checkout)

    def possible_paths(self, workspace: Path) -> list[Path]:
        """Return the paths where the file may be now, the likelier one first."""
        paths = filter(None, (self.from_workspace, self.file))
        decoded = (os.fsdecode(unquote_to_bytes(path)) for path in paths)
        return [Path(os.path.normpath(workspace / path)) for path in decoded]


class Attempt(Stored):
    """The last time that `run` tried a sweep, and how it went."""

    sweep: str
    declared: str
    """The name that the sweep asks for. `sweep` differs if another sweep had that name first."""
    origin: Origin | None
    """None for a sweep that Python gave as a mapping."""
    time: datetime
    outcome: Outcome = "unfinished"
    confirmed: dict[str, datetime] | None = None
    """When a run last found each entry complete. None until a run has reached its end."""
    process: tuple[int, float] | None = None
    """The id and start time of the process that made the attempt."""
    server: str | None = None
    """The shared MLflow store that the run wrote to, without credentials."""
    mirrored: bool = False
    """Whether that store knows how the attempt ended."""

    @property
    def running(self) -> bool:
        """Whether the attempt is still going on, on this machine."""
        if self.outcome == "unfinished" and self.process:
            with suppress(psutil.Error):
                process = psutil.Process(self.process[0])
                alive = process.status() != psutil.STATUS_ZOMBIE
                return alive and process.create_time() == self.process[1]
        return False

    @property
    def failed(self) -> bool:
        """Whether the attempt ended badly, or its process died before it ended."""
        return self.outcome not in ("finished", "retired") and not self.running
