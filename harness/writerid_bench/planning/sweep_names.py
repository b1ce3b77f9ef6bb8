"""Telling a sweep that has run before from another one that asks for the same name.

A name stays with the file that had it first. Any other sweep gets a numbered one, such as
`sweep-2`, which says nothing about where its file lies.
"""

import os
import subprocess
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from writerid_bench.config.loading import Request, ready_sweeps
from writerid_bench.data.dataset import load_dataset
from writerid_bench.errors import InputError
from writerid_bench.keys import key_of
from writerid_bench.workspace.attempts import Attempt, Origin
from writerid_bench.workspace.records import SweepRecord, curve_name, point_name
from writerid_bench.workspace.workspace import Workspace


@dataclass(frozen=True)
class Known:
    """The last attempt and the record that a workspace or server holds under one sweep name."""

    attempt: Attempt | None
    record: SweepRecord | None
    local: bool = True

    @property
    def origin(self) -> Origin | None:
        """Where the sweep's file was when it last ran, if that is known."""
        return self.attempt.origin if self.attempt else None

    @property
    def predates_attempts(self) -> bool:
        """Whether the sweep last ran in this workspace under version 0.1.0, without an attempt."""
        confirmed = self.attempt and self.attempt.confirmed is not None
        return self.local and not self.origin and not confirmed

    @property
    def declared(self) -> str | None:
        """The name that the sweep asked for."""
        if self.attempt:
            return self.attempt.declared
        return self.record.sweep if self.record else None

    def present_file(self, workspace: Workspace) -> Path | None:
        """Return the sweep's file, or None if it is no longer there."""
        paths = self.origin.possible_paths(workspace.root) if self.origin else []
        return next(filter(os.path.isfile, paths), None)


@dataclass(frozen=True, eq=False)
class Claim:
    """A requested sweep, which asks for a name that an earlier sweep may already have."""

    request: Request
    workspace: Workspace

    @cached_property
    def origin(self) -> Origin | None:
        """Where the requested sweep's file is, or None for a sweep given as a mapping."""
        file = self.request.file
        return Origin.of(file, self.workspace.root, _checkout_key(file)) if file else None

    def owns(self, known: Known) -> bool:
        """Return whether the known sweep came from the same file, or both came from mappings."""
        if not (self.origin and known.origin):
            return known.local and self.origin == known.origin
        if self.origin.checkout and self.origin.checkout == known.origin.checkout:
            return True
        return self.request.file in known.origin.possible_paths(self.workspace.root)

    def continues(self, known: Known) -> bool:
        """Return whether the request is the known sweep, even if its file was moved or copied."""
        file, sweep, record = self.request.file, self.request.sweep, known.record
        if self.owns(known):
            return True
        other = known.present_file(self.workspace)
        if not (sweep and record):
            return not other
        if other and file:
            # Within one workspace a copy is a study of its own: if the two shared a record, an edit
            # of the first would leave the copy's winners unlisted.
            elsewhere = known.origin and not known.origin.from_workspace
            same = _same_content(file, other) if elsewhere else file.samefile(other)
            return same and self._reads_data_of(record)
        if known.predates_attempts and file and file.parent == self.workspace.root.parent:
            return True
        shared = {entry.name for entry in sweep.methods} & {entry.name for entry in record.entries}
        return bool(shared) and self._reads_data_of(record)

    def _reads_data_of(self, record: SweepRecord) -> bool:
        assert self.request.sweep
        reader, benchmark = self.request.sweep.dataset, record.benchmark
        path = reader.model_dump(mode="json").get("path")
        if path and path == benchmark.settings["dataset"].get("path"):
            return True
        with suppress(InputError):
            dataset = load_dataset(reader, self.workspace.images, keep=False)
            return dataset.fingerprint == benchmark.fingerprint
        return False


def assign_names(claims: Sequence[Claim], known: Mapping[str, Collection[Known]]) -> list[str]:
    """Return a distinct name for each claim. A file that has run before keeps its name.

    A learning curve is named as a whole, and each of its points adds its shots, as in `sweep@5`.
    """
    sweeps, points = defaultdict[str, list[Known]](list), {}
    for name, holders in known.items():
        whole = name if all(each.declared == name for each in holders) else curve_name(name)
        sweeps[whole] += holders
        points[whole] = name
    requests = [claim.request for claim in claims]
    firsts = {(claim.request.file, claim.request.name): claim for claim in reversed(claims)}
    given = _sweep_names([claim for claim in claims if claim in firsts.values()], sweeps, known)
    names = [point_name(given[firsts[it.file, it.name]], it.point) for it in requests]
    # A curve whose file no longer loads shows that failure on a point that has run.
    return [n if it.sweep else points.get(n, n) for n, it in zip(names, requests, strict=True)]


def _sweep_names(
    claims: Sequence[Claim], known: Mapping[str, Collection[Known]], in_use: Collection[str]
) -> dict[Claim, str]:
    """Name whole sweeps. `in_use` also has the names of learning curves' points."""
    names: dict[Claim, str] = {}

    def give(claim: Claim, candidates: Collection[str]) -> None:
        for name in candidates:
            free = claim not in names and name not in names.values()
            if free and all(map(claim.continues, known.get(name, ()))):
                names[claim] = name

    def earlier(claim: Claim) -> list[str]:
        """The names that were given to sweeps that asked for this claim's."""
        asked = claim.request.name
        return [
            name
            for name, holders in sorted(known.items())
            if any(each.declared == asked for each in holders)
        ]

    def taken(claim: Claim) -> set[str]:
        return {*known, *in_use, *(map(curve_name, in_use) if claim.request.point else ())}

    for claim in claims:
        # A file that does not load may not show its name.
        among = earlier(claim) + (
            sorted(known) if claim.request.file and claim.request.error else []
        )
        give(claim, [name for name in among if any(map(claim.owns, known[name]))])
    for claim in claims:
        give(claim, earlier(claim))
    for claim in claims:
        give(claim, {claim.request.name} - taken(claim))
    for claim in claims:
        numbered = (f"{claim.request.name}-{number}" for number in count(2))
        unavailable = {*taken(claim), *names.values()}
        names.setdefault(claim, next(name for name in numbered if name not in unavailable))
    return names


def _same_content(file: Path, other: Path) -> bool:
    with suppress(OSError):
        return file.read_bytes() == other.read_bytes()
    return False


def _checkout_key(file: Path) -> str | None:
    """A key of the repository that tracks the file and its path there, or of a ready sweep."""
    if file in (ready.resolve() for ready in ready_sweeps().values()):
        return key_of(file.name)

    def git(*words: str) -> str:
        command = ["git", "--literal-pathspecs", *words]
        return os.fsdecode(subprocess.run(command, cwd=file.parent, capture_output=True).stdout)

    with suppress(OSError):
        if (path := git("ls-files", "--full-name", "--", file.name)) and (
            remote := git("config", "remote.origin.url")
        ):
            # Some CI systems put a new token before the host in each job.
            return key_of(remote.rpartition("@")[2], path)
    return None
