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
    """Take a sweep off the leaderboard.

    Its results are kept, and running the sweep again brings it back.
    """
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
            for name in (names := _sweep_names(sweep, shared | sweeps, opened.root)):
                attempts.retire(store, name)
    else:
        names = _sweep_names(sweep, sweeps, opened.root)
    for name in names:
        opened.forget(name)
    print_message(
        f"Retired {', '.join(names)}. Its results stay, and `results --all` lists them. "
        "Running it again brings it back, so take its file out of any folder that runs nightly."
    )


def _sweep_names(given: str, sweeps: Mapping[str, "Attempt | None"], workspace: Path) -> list[str]:
    """Return the sweep that is called `given` or last ran from that file, unless it is running.

    For a learning curve, they are its points.
    """
    from writerid_bench.workspace.records import curve_name

    path = expanded_path(given)
    file = path.parent.resolve() / path.name
    found = [
        name
        for name, attempt in sweeps.items()
        if attempt and attempt.origin and file in attempt.origin.possible_paths(workspace)
    ]
    named = [given] if given in sweeps else [name for name in sweeps if curve_name(name) == given]
    if not named and len(set(map(curve_name, found))) != 1:
        names = "".join(f"\n  {name}" for name in sorted(found or sweeps))
        advice = f"Give one of:{names}" if names else "Check --workspace and --tracking-uri."
        cause = f"Several sweeps ran from {given}" if found else f"There is no sweep '{given}'"
        raise InputError(printable(f"{cause}. {advice}"))
    for name in named or found:
        if (attempt := sweeps[name]) and attempt.running:
            raise InputError(printable(f"{name} is running. Retire it when it has ended."))
    return named or found
