"""The `init` command, which copies a ready sweep into a new sweep file."""

import json
import re
import secrets
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from writerid_bench.cli.options import UnusedWorkspace
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE


def init(
    file: Annotated[Path, typer.Argument(help="The sweep file to create.")] = Path("sweep.yaml"),
    source: Annotated[
        str, typer.Option("--from", metavar="SWEEP", help="The ready sweep to copy, such as demo.")
    ] = "starter",
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """Create a sweep file by copying a ready sweep."""
    from writerid_bench.config.loading import find_sweep, ready_sweeps

    content = (original := find_sweep(source)).read_bytes()
    # A user's own file may be in any of YAML's styles, and is copied as it is.
    if original in ready_sweeps().values():
        content = _name_line(file) + re.sub(rb"(?m)^name:.*\n", b"", content)
    try:
        with file.open("xb") as written:
            written.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Give another name.") from error
    print(f"Wrote {file}. Next: writerid-bench run {shlex.quote(str(file))}", file=sys.stderr)


def _name_line(file: Path) -> bytes:
    """Return a YAML line that names the sweep after its file, with a random suffix.

    Many studies share a file name, and their folders' names must not reach the leaderboard.
    """
    name = f"{file.stem[:100]}-{secrets.token_hex(3)}"
    if not re.fullmatch(r"\w[\w-]*", name):
        name = json.dumps(name, ensure_ascii=False)
    line = f"name: {name}  # The leaderboard shows it. Choose your own before the first run.\n\n"
    return line.encode(errors="replace")
