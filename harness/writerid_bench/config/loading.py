"""Finding and loading sweep files, with `--set` overrides and errors that name the line."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.error import YAMLError

from writerid_bench.config.search_spaces import KeyPath
from writerid_bench.config.sweep_file import CurveSweep, Sweep
from writerid_bench.config.validation_errors import line_of, validation_messages
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path, explain_permission_errors, read_input

MAX_FILE_BYTES = 256 * 1024
MAX_VALUES = 100_000
CHARACTERS_PER_VALUE = 100
MAX_DEPTH = 50
MAX_DIGITS = 100
TOO_DEEP = (
    f"not valid YAML for a sweep: it nests over {MAX_DEPTH} levels deep, "
    "or an alias contains itself."
)
PASTE_FIXES = {
    "\N{NO-BREAK SPACE}": "retype the no-break spaces that it holds as plain ones",
    "\t": "replace its tabs with spaces",
    "```": "remove the ``` lines that were pasted with it",
}
"""What editors and web pages leave in a file that is then not YAML, each with its fix."""


def ready_sweeps() -> dict[str, Path]:
    """Return the paths of the sweep files that ship with the package, by name."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("ready/*.yaml"))}


def find_sweep(name: str) -> Path:
    """Return the sweep file at the path `name`, or else the ready sweep of that name."""
    path, ready = expanded_path(name), ready_sweeps()
    if path.is_file():
        return path
    if name in ready:
        return ready[name]
    raise InputError(
        f"There is no sweep file {name}. Give a YAML file, or one of the ready sweeps: "
        f"{', '.join(ready)}. `writerid-bench init` writes a file to start from."
    )


def _find_sweeps(name: str) -> list[Path]:
    """Return the YAML files directly in the folder `name`, or else the one sweep of that name."""
    folder = expanded_path(name)
    if not folder.is_dir():
        return [find_sweep(name)]
    listed = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    found = [path for path in listed if path.suffix.lower() in (".yaml", ".yml") and path.is_file()]
    if not found and name not in ready_sweeps():
        raise InputError(f"The folder {folder} holds no sweep file ending in .yaml or .yml.")
    return found or [find_sweep(name)]


def load_sweep(path: Path, overrides: Sequence[str] = ()) -> Sweep:
    """Read and validate a sweep file, after applying overrides of the form `dotted.path=YAML`.

    Raises `InputError` with the line, or the override, of each mistake.
    """
    if len(content := read_input(path, MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 1024} KB, a sweep file's limit.")
    given = _parse(content, str(path))
    if not isinstance(given, dict):
        raise InputError(
            f"{path} must hold keys such as `dataset:` and `methods:`. "
            "`writerid-bench init` writes a file to start from."
        )
    given.setdefault("name", path.stem)
    overridden = {_apply_override(given, override): override for override in overrides}

    folder = Path() if path in ready_sweeps().values() else path.parent
    try:
        return Sweep.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        document, lines = _yaml().compose(content), []
        for keys, message in validation_messages(error, given).items():
            flags = [text for start, text in overridden.items() if keys[: len(start)] == start]
            origin = f"--set {flags[-1]}" if flags else f"{path}, line {line_of(keys, document)}"
            lines.append(": ".join(filter(None, [origin, ".".join(map(str, keys)), message])))
        raise InputError("\n".join(lines)) from None


def _yaml() -> YAML:
    """Return a parser for YAML 1.2, in which `1e-3` is a number and `no` is a word."""
    return YAML(typ="safe", pure=True)


def _parse(content: bytes, origin: str) -> Any:
    try:
        if document := _yaml().compose(content):
            _check_limits(document, origin)
        return _copy_aliases(_yaml().load(content))
    except RecursionError:
        raise InputError(f"{origin}: {TOO_DEEP}") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        # The parser raises the last three for a wrong tag, such as `!!bool maybe`, or key.
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        problem += "".join(
            f"; {fix}" for sign, fix in PASTE_FIXES.items() if sign.encode() in content
        )
        raise InputError(f"{where}: not valid YAML in UTF-8: {problem}.") from None


def _check_limits(document: Node, origin: str) -> None:
    """Measure the document with its aliases and merges expanded, before anything is built."""
    size, waiting = 0, [(document, 0)]
    while waiting:
        node, depth = waiting.pop()
        where = f"{origin}, line {node.start_mark.line + 1}"
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: {TOO_DEEP}")
        if isinstance(node, ScalarNode):
            if str(node.tag).endswith((":int", ":float")) and len(node.value) > MAX_DIGITS:
                raise InputError(f"{where}: a number may have at most {MAX_DIGITS} digits.")
            size += len(node.value) // CHARACTERS_PER_VALUE
        else:
            children = chain(*node.value) if isinstance(node, MappingNode) else node.value
            waiting += [(child, depth + 1) for child in children]
            size += len(node.value)
        if size > MAX_VALUES:
            raise InputError(
                f"{origin} expands to over {MAX_VALUES:,} values, the limit. "
                "Use fewer aliases (*name) and merges (<<)."
            )


def _copy_aliases(node: Any) -> Any:
    """Replace each YAML alias by a copy, so that `--set` changes only the value that it names."""
    if isinstance(node, dict):
        return {str(key): _copy_aliases(value) for key, value in node.items()}
    return [_copy_aliases(item) for item in node] if isinstance(node, list) else node


def _apply_override(given: dict[str, Any], override: str) -> KeyPath:
    """Apply one `--set` in place, and return the path of the outermost key that it has set."""
    dotted, equals, text = override.partition("=")
    if not equals or not dotted:
        raise InputError(f"--set {override}: write KEY=VALUE, such as methods.0.C=3.")
    keys: list[str | int] = []
    created: KeyPath = ()
    node: Any = given
    steps = dotted.strip().split(".")
    if len(steps) > MAX_DEPTH:
        raise InputError(f"--set {override}: a key may have at most {MAX_DEPTH} parts.")
    for depth, step in enumerate(steps, start=1):
        if isinstance(node, list) and step in map(str, range(len(node))):
            keys.append(int(step))
        elif isinstance(node, dict):
            keys.append(step)
            if step not in node:
                node[step], created = {}, created or tuple(keys)
        else:
            holds = f"items 0 to {len(node) - 1}" if isinstance(node, list) else "a single value"
            raise InputError(f"--set {override}: {'.'.join(steps[: depth - 1])} holds {holds}.")
        if depth == len(steps):
            node[keys[-1]] = _parse(os.fsencode(text), f"--set {override}")
        node = node[keys[-1]]
    return created or tuple(keys)


@dataclass(frozen=True)
class Request:
    """A sweep that the user asked to run: either the loaded sweep, or the error in loading it."""

    name: str
    file: Path | None
    sweep: Sweep | None = None
    error: InputError | None = None
    folder: Path | None = None
    """The folder of sweeps that the user named, if the file was not named itself."""

    @property
    def in_folder(self) -> bool:
        """Whether the sweep's file was found in a folder that the user named."""
        return self.folder not in (None, self.file)

    @property
    def point(self) -> int | None:
        """The number of shots, if the request is for one point of a learning curve."""
        return self.sweep.protocol.most_shots if isinstance(self.sweep, CurveSweep) else None

    def points(self) -> list["Request"]:
        """Return a request for each point of a learning curve, or else this one alone."""
        if not (self.sweep and (grid := self.sweep.shots_grid)):
            return [self]
        return [replace(self, sweep=self.sweep.at_shots(shots)) for shots in grid]


def requests_for(names: Sequence[str], overrides: Sequence[str] = ()) -> list[Request]:
    """Load the named files, folders of files and ready sweeps, and return one request per file.

    A sweep that fails to load gives a request that holds the error, so that the others can run.
    """
    found = (request for name in names for request in _requests(name, overrides))
    return list({request.file: request for request in found}.values())


def _requests(name: str, overrides: Sequence[str]) -> Iterator[Request]:
    named = _absolute(expanded_path(name))
    try:
        with explain_permission_errors():
            files = _find_sweeps(name)
    except InputError as error:
        # A name that is not found may have meant a file or a folder, so it is recorded as both.
        yield Request(named.stem, named, error=error, folder=named)
        return
    for file in files:
        folder = named.resolve() if file.parent.resolve() == named.resolve() else None
        try:
            with explain_permission_errors():
                sweep = load_sweep(file, overrides)
        except InputError as error:
            yield Request(_declared_name(file), _absolute(file), error=error, folder=folder)
        else:
            yield Request(sweep.name, _absolute(file), sweep, folder=folder)


def _absolute(file: Path) -> Path:
    """Return an absolute path that keeps a link to a file, as the sweep's paths start from it."""
    return file.resolve() if file.is_dir() else file.parent.resolve() / file.name


def _declared_name(file: Path) -> str:
    """Return the `name` in a sweep file that does not load, or else the file's own name."""
    with suppress(InputError, YAMLError, ValueError, RecursionError):
        document = _yaml().compose(read_input(file, MAX_FILE_BYTES))
        for key, value in document.value if isinstance(document, MappingNode) else ():
            if key.value == "name" and isinstance(value, ScalarNode) and value.value:
                return str(value.value)
    return file.stem.encode(errors="replace").decode()
