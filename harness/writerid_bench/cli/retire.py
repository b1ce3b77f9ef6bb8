"""The `retire` command, which takes a sweep off the leaderboard."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from writerid_bench.cli.options import TrackingUri, WorkspaceOption
from writerid_bench.cli.output import print_message, printable
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE, expanded_path

if TYPE_CHECKING:
    from writerid_bench.workspace.attempts import Attempt


def retire(
    sweep: Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep's name, or its file.")],
    tracking_uri: TrackingUri = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Take a sweep off the leaderboard. Its results stay."""
    from writerid_bench.workspace.workspace import Workspace

    opened = Workspace(workspace)
    if opened.exists or not tracking_uri:
        opened.require()
        opened.require_writable()
    sweeps: dict[str, Attempt | None] = dict.fromkeys(opened.readable_records())
    sweeps |= opened.readable_attempts()
    if tracking_uri:
        from writerid_bench.tracking import attempts
        from writerid_bench.tracking.client import connected

        with connected(tracking_uri, opened) as store:
            shared = {name: each.attempt for name, each in attempts.known_sweeps(store, ()).items()}
            attempts.retire(store, name := _sweep_name(sweep, shared | sweeps, opened.root))
    else:
        name = _sweep_name(sweep, sweeps, opened.root)
    opened.forget(name)
    print_message(
        f"Retired {name}. Its results stay, and `results --all` lists them. Running it again "
        "brings it back, so take its file out of any folder that runs nightly."
    )


def _sweep_name(given: str, sweeps: Mapping[str, "Attempt | None"], workspace: Path) -> str:
    """Return the sweep that is called `given` or last ran from that file, unless it is running."""
    path = expanded_path(given)
    file = path.parent.resolve() / path.name
    found = [
        name
        for name, attempt in sweeps.items()
        if attempt and attempt.origin and file in attempt.origin.possible_paths(workspace)
    ]
    if given not in sweeps and len(found) != 1:
        names = "".join(f"\n  {name}" for name in sorted(found or sweeps))
        advice = f"Give one of:{names}" if names else "Check --workspace and --tracking-uri."
        cause = f"Several sweeps ran from {given}" if found else f"There is no sweep '{given}'"
        raise InputError(printable(f"{cause}. {advice}"))
    if (attempt := sweeps[name := given if given in sweeps else found[0]]) and attempt.running:
        raise InputError(printable(f"{name} is running. Retire it when it has ended."))
    return name
