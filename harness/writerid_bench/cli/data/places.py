"""`data locate`: saving and listing where datasets lie."""

import os
import sys
from pathlib import Path

from writerid_bench.cli.output import print_table
from writerid_bench.data.locations import locations_file, save_location, saved_locations
from writerid_bench.errors import InputError

USAGE = "`writerid-bench data locate iam ~/data/iam`"


def locate_dataset(name: str | None, folder: Path | None) -> None:
    if name is not None:
        if folder is None:
            raise InputError(f"Give the folder after the name, as in {USAGE}.")
        save_location(name, folder)
        print(f"Saved in {locations_file()}", file=sys.stderr)
    if saved := saved_locations():
        rows = [[f"${{{key}}}", place, _note(key, place)] for key, place in sorted(saved.items())]
        print_table(["variable", "folder", "note"], rows)
    else:
        print(f"No place is saved. Add one, as in {USAGE}.", file=sys.stderr)


def _note(variable: str, place: str) -> str:
    if exported := os.environ.get(variable):
        return f"the environment's {exported} is used instead"
    return "" if Path(place).exists() else "missing"
