"""Reading a sweep file, and saying where it is wrong."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.error import YAMLError

from writerid_bench.config.search_spaces import KeyPath
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.config.validation_errors import line_of, validation_messages
from writerid_bench.errors import InputError
from writerid_bench.files import access_explained, expanded_path

LARGEST_FILE = 256 * 1024
MOST_VALUES = 100_000
CHARACTERS_PER_VALUE = 100
DEEPEST = 50
LONGEST_NUMBER = 100
TOO_DEEP = (
    f"not valid YAML for a sweep: it nests over {DEEPEST} levels deep, or an alias contains itself."
)
SLIPS = {
    "\N{NO-BREAK SPACE}": "retype the no-break spaces that it holds as plain ones",
    "\t": "replace its tabs with spaces",
    "```": "remove the ``` lines that were pasted with it",
}
"""What editors and web pages leave in a file that is then not YAML, each with its fix."""


def ready_sweeps() -> dict[str, Path]:
    folder = Path(str(files("writerid_bench.config") / "ready"))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_sweep(name: str) -> Path:
    """A file, or else the ready sweep of that name."""
    path, ready = expanded_path(name), ready_sweeps()
    if path.is_file():
        return path
    if name in ready:
        return ready[name]
    raise InputError(
        f"There is no sweep file {name}. Give a YAML file, or one of the ready sweeps: "
        f"{', '.join(ready)}. `writerid-bench init` writes a file to start from."
    )


def find_sweeps(name: str) -> list[Path]:
    """As `find_sweep`, or all the YAML files directly in a folder, in order of their names."""
    folder = expanded_path(name)
    if not folder.is_dir():
        return [find_sweep(name)]
    listed = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    found = [path for path in listed if path.suffix.lower() in (".yaml", ".yml") and path.is_file()]
    if not found and name not in ready_sweeps():
        raise InputError(f"The folder {folder} holds no sweep file ending in .yaml or .yml.")
    return found or [find_sweep(name)]


def load_sweep(path: Path, overrides: Sequence[str] = ()) -> Sweep:
    """`overrides` are `dotted.path=YAML`."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE // 1024} KB, a sweep file's limit.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    given = _parse(content, str(path))
    if not isinstance(given, dict):
        raise InputError(
            f"{path} must hold keys such as `dataset:` and `methods:`. "
            "`writerid-bench init` writes a file to start from."
        )
    given.setdefault("name", path.stem)
    overridden = {_override(given, override): override for override in overrides}

    folder = Path() if path in ready_sweeps().values() else path.parent
    try:
        return Sweep.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        document, lines = _yaml().compose(content), []
        for place, message in validation_messages(error, given).items():
            flags = [f"--set {text}" for start, text in overridden.items() if _within(place, start)]
            origin = flags[-1] if flags else f"{path}, line {line_of(place, document)}"
            lines.append(": ".join(filter(None, [origin, ".".join(map(str, place)), message])))
        raise InputError("\n".join(lines)) from None


def _within(place: KeyPath, start: KeyPath) -> bool:
    return place[: len(start)] == start


def _yaml() -> YAML:
    """YAML 1.2, in which `1e-3` is a number and `no` is a word."""
    return YAML(typ="safe", pure=True)


def _parse(content: bytes, origin: str) -> Any:
    try:
        if document := _yaml().compose(content):
            _refuse_excess(document, origin)
        return _unshared(_yaml().load(content))
    except RecursionError:
        raise InputError(f"{origin}: {TOO_DEEP}") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        # The parser raises the last three for a wrong tag, such as `!!bool maybe`, or key.
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        problem += "".join(f"; {fix}" for sign, fix in SLIPS.items() if sign.encode() in content)
        raise InputError(f"{where}: not valid YAML in UTF-8: {problem}.") from None


def _refuse_excess(document: Node, origin: str) -> None:
    """Measures the document with its aliases and merges expanded, before anything is built."""
    size, waiting = 0, [(document, 0)]
    while waiting:
        node, depth = waiting.pop()
        where = f"{origin}, line {node.start_mark.line + 1}"
        if depth > DEEPEST:
            raise InputError(f"{where}: {TOO_DEEP}")
        if isinstance(node, ScalarNode):
            if str(node.tag).endswith((":int", ":float")) and len(node.value) > LONGEST_NUMBER:
                raise InputError(f"{where}: a number may have at most {LONGEST_NUMBER} digits.")
            size += len(node.value) // CHARACTERS_PER_VALUE
        else:
            children = chain(*node.value) if isinstance(node, MappingNode) else node.value
            waiting += [(child, depth + 1) for child in children]
            size += len(node.value)
        if size > MOST_VALUES:
            raise InputError(
                f"{origin} expands to over {MOST_VALUES:,} values, the limit. "
                "Use fewer aliases (*name) and merges (<<)."
            )


def _unshared(node: Any) -> Any:
    """An alias becomes a copy, so that `--set` changes only the place that it names."""
    if isinstance(node, dict):
        return {str(key): _unshared(value) for key, value in node.items()}
    return [_unshared(item) for item in node] if isinstance(node, list) else node


def _override(given: dict[str, Any], override: str) -> KeyPath:
    """Apply it, and return the place from which on everything is its doing."""
    dotted, equals, text = override.partition("=")
    if not equals or not dotted:
        raise InputError(f"--set {override}: write KEY=VALUE, such as methods.0.C=3.")
    place: list[str | int] = []
    created: KeyPath = ()
    node: Any = given
    steps = dotted.strip().split(".")
    if len(steps) > DEEPEST:
        raise InputError(f"--set {override}: a key may have at most {DEEPEST} parts.")
    for depth, step in enumerate(steps, start=1):
        if isinstance(node, list) and step in map(str, range(len(node))):
            place.append(int(step))
        elif isinstance(node, dict):
            place.append(step)
            if step not in node:
                node[step], created = {}, created or tuple(place)
        else:
            holds = f"items 0 to {len(node) - 1}" if isinstance(node, list) else "a single value"
            raise InputError(f"--set {override}: {'.'.join(steps[: depth - 1])} holds {holds}.")
        if depth == len(steps):
            node[place[-1]] = _parse(os.fsencode(text), f"--set {override}")
        node = node[place[-1]]
    return created or tuple(place)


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
