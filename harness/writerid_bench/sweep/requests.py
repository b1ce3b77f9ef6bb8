"""The sweeps that one run is asked for, including those whose files do not load."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.results.access import access_explained
from writerid_bench.sweep.loading import LARGEST_FILE, find_sweeps, load_sweep
from writerid_bench.sweep.model import Sweep


@dataclass(frozen=True)
class Request:
    """It has either a sweep or an error."""

    name: str
    file: Path | None
    sweep: Sweep | None = None
    error: InputError | None = None
    folder: Path | None = None
    """The folder of sweeps that the user named, if the file was not named itself."""

    @property
    def in_folder(self) -> bool:
        return self.folder not in (None, self.file)


def requests_for(names: Sequence[str], overrides: Sequence[str] = ()) -> list[Request]:
    """From files, folders of them and ready sweeps. A file that is named twice counts once."""
    found = (request for name in names for request in _requests(name, overrides))
    return list({request.file: request for request in found}.values())


def _requests(name: str, overrides: Sequence[str]) -> Iterator[Request]:
    named = _absolute(expanded_path(name))
    try:
        with access_explained():
            files = find_sweeps(name)
    except InputError as error:
        # It may have been a file or a folder.
        yield Request(named.stem, named, error=error, folder=named)
        return
    for file in files:
        folder = named.resolve() if file.parent.resolve() == named.resolve() else None
        try:
            with access_explained():
                sweep = load_sweep(file, overrides)
        except InputError as error:
            yield Request(_declared_name(file), _absolute(file), error=error, folder=folder)
        else:
            yield Request(sweep.name, _absolute(file), sweep, folder=folder)


def _absolute(file: Path) -> Path:
    """A link to a sweep file stays a link, since the file's paths are relative to the link."""
    return file.resolve() if file.is_dir() else file.parent.resolve() / file.name


def _declared_name(file: Path) -> str:
    """The name in a file that does not load, as far as it can be read."""
    with suppress(OSError, YAMLError, ValueError, RecursionError), file.open("rb") as stream:
        document = YAML(typ="safe", pure=True).compose(stream.read(LARGEST_FILE))
        for key, value in document.value if isinstance(document, MappingNode) else ():
            if key.value == "name" and isinstance(value, ScalarNode) and value.value:
                return str(value.value)
    return file.stem.encode(errors="replace").decode()
