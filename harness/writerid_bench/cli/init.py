"""`init`."""

import json
import re
import secrets
import shlex
import sys
from pathlib import Path

from writerid_bench.config.loading import find_sweep, ready_sweeps
from writerid_bench.errors import InputError


def write_sweep(file: Path, source: str) -> None:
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
    """Many studies share a file name, and a folder's name must not reach the leaderboard."""
    name = f"{file.stem[:100]}-{secrets.token_hex(3)}"
    if not re.fullmatch(r"\w[\w-]*", name):
        name = json.dumps(name, ensure_ascii=False)
    line = f"name: {name}  # The leaderboard shows it. Choose your own before the first run.\n\n"
    return line.encode(errors="replace")
