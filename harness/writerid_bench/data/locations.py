"""The paths in a sweep file, and the saved dataset locations that variables like `${IAM}` name."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from writerid_bench.errors import InputError
from writerid_bench.files import atomic_write, expanded_path

VARIABLE = re.compile(r"\$\{(\w+)\}")


class _Saved(BaseModel):
    format: Literal[1] = 1
    locations: dict[str, str]


def locations_file() -> Path:
    """Return the path of the user's configuration file that `data locate` writes."""
    config = expanded_path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    return config / "writerid-bench" / "locations.json"


def saved_locations() -> dict[str, str]:
    """Return the dataset folders that `data locate` saved, by variable name in upper case."""
    file = locations_file()
    try:
        return _Saved.model_validate_json(file.read_bytes()).locations
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValidationError) as error:
        raise InputError(f"Cannot read {file}. Delete it, and locate each dataset anew.") from error


def save_location(name: str, location: Path) -> None:
    """Save `location` in the user's configuration as the value of `${NAME}` in sweep files."""
    if not VARIABLE.fullmatch(f"${{{name}}}"):
        raise InputError(f"'{name}' cannot name a variable. Use letters, digits and _, as in iam.")
    location = expanded_path(location).resolve()
    if not location.exists():
        raise InputError(f"There is no {location}. Give the folder that holds the dataset.")
    saved = _Saved(locations=saved_locations() | {name.upper(): str(location)})
    try:
        with atomic_write(locations_file()) as scratch:
            scratch.write_text(saved.model_dump_json(indent=2), "utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write {locations_file()}: {error.strerror}. "
            f"Set the environment variable {name.upper()} instead."
        ) from error


def sweep_folder(info: ValidationInfo) -> Path:
    """Return the folder of the sweep file being validated, from which its paths start."""
    return Path((info.context or {}).get("folder", ""))


def _resolve(path: Path, info: ValidationInfo) -> Path:
    def value(variable: re.Match[str]) -> str:
        name = variable[1]
        if location := os.environ.get(name) or saved_locations().get(name.upper()):
            return location
        raise ValueError(
            f"the environment variable {name} is not set; export it, or say once where the "
            f"dataset lies with `writerid-bench data locate {name.lower()} FOLDER`"
        )

    expanded = expanded_path(os.path.expandvars(VARIABLE.sub(value, str(path))))
    return (sweep_folder(info) / expanded).resolve()


def _require_folder(path: Path) -> Path:
    if not path.is_dir():
        raise ValueError(f"there is no folder {path}; give the one that holds the dataset")
    return path


SweepPath = Annotated[Path, AfterValidator(_resolve)]
"""A path relative to the sweep file, which is made absolute with `~` and `${VAR}` expanded."""
ExistingFolder = Annotated[SweepPath, AfterValidator(_require_folder)]
