"""`init`."""

import shlex
import sys
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.sweep.loading import find_sweep


def write_sweep(file: Path, source: str) -> None:
    content = find_sweep(source).read_bytes()
    try:
        with file.open("xb") as written:
            written.write(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Give another name.") from error
    print(f"Wrote {file}. Next: writerid-bench run {shlex.quote(str(file))}", file=sys.stderr)
