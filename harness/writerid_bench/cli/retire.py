"""`retire`."""

import sys
from collections.abc import Mapping
from pathlib import Path

from writerid_bench.cli.output import printable
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.workspace.attempts import Attempt
from writerid_bench.workspace.workspace import Workspace


def retire_sweep(given: str, root: Path, uri: str | None) -> None:
    workspace = Workspace(root)
    if workspace.exists or not uri:
        workspace.require()
        workspace.require_writable()
    sweeps: dict[str, Attempt | None] = dict.fromkeys(workspace.readable_records())
    sweeps |= workspace.readable_attempts()
    if uri:
        from writerid_bench.tracking.attempts import known_sweeps, retire
        from writerid_bench.tracking.connecting import connected

        with connected(uri, workspace) as store:
            shared = {name: each.attempt for name, each in known_sweeps(store, ()).items()}
            retire(store, name := _name(given, shared | sweeps, workspace))
    else:
        name = _name(given, sweeps, workspace)
    workspace.forget(name)
    message = (
        f"Retired {name}. Its results stay, and `results --all` lists them. Running it again "
        "brings it back, so take its file out of any folder that runs nightly."
    )
    print(printable(message), file=sys.stderr)


def _name(given: str, sweeps: Mapping[str, Attempt | None], workspace: Workspace) -> str:
    """The name of the sweep that has this name, or that last ran from this file."""
    path = expanded_path(given)
    file = path.parent.resolve() / path.name
    found = [
        name
        for name, attempt in sweeps.items()
        if attempt and attempt.origin and file in attempt.origin.places(workspace.root)
    ]
    if given not in sweeps and len(found) != 1:
        names = "".join(f"\n  {name}" for name in sorted(found or sweeps))
        advice = f"Give one of:{names}" if names else "Check --workspace and --tracking-uri."
        cause = f"Several sweeps ran from {given}" if found else f"There is no sweep '{given}'"
        raise InputError(printable(f"{cause}. {advice}"))
    if (attempt := sweeps[name := given if given in sweeps else found[0]]) and attempt.running:
        raise InputError(printable(f"{name} is running. Retire it when it has ended."))
    return name
