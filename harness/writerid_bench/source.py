"""Finding and reading whole modules, of this package or of a user, and keying their source.

These keys keep error messages: the image cache stores some, and exported models hold such a key.
Trials are keyed by definition and without messages, by `trials/code_key.py`.
"""

import ast
import csv
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import resolve_name
from itertools import accumulate
from pathlib import Path

from writerid_bench import __version__
from writerid_bench.keys import key_of, key_of_bytes

PACKAGE = "writerid_bench"
ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class _ParsedFile:
    code: str
    """The source without comments and docstrings."""
    imports: list[str]
    """The dotted names that may be modules which this one imports."""
    bound: list[str]
    """The dotted names of what it imports: `a.b` for `from a import b`, but not `a`."""
    prefixes: list[str]
    """For each import in a function whose name is computed, what that name starts with."""


@dataclass(frozen=True)
class SourceFile:
    """A module's file as it was when it was read."""

    path: str | None
    """The file's path, or None for a namespace package."""
    content: bytes
    package: str
    """The package that its relative imports start from."""
    folders: list[str] | None = None
    """The folders of its submodules, if it is a package."""

    @property
    def compiled(self) -> bool:
        """Whether the file is an extension module or bytecode."""
        return (self.path or "").endswith((*EXTENSION_SUFFIXES, ".pyc"))

    @cached_property
    def parsed(self) -> _ParsedFile:
        """The module's code and imports."""
        try:
            return _parsed(self.content, self.package)
        except (SyntaxError, ValueError):
            # Python reports a mistake in it if it is ever imported.
            return _ParsedFile(key_of_bytes(self.content), [], [], [])


@dataclass(frozen=True)
class OwnSource:
    """A user's module and the other modules of theirs that it uses, by name."""

    files: Mapping[str, SourceFile]
    computed: frozenset[str] = frozenset()
    """The modules that are imported only by a computed name or a path."""

    @cached_property
    def key(self) -> str:
        """The key of the files less comments and docstrings. Results and models store it."""
        names = [name.rpartition(".")[2] for name in sorted(self.computed)]
        # A namespace package has no code, and workspaces from version 0.1.0 are keyed without it.
        return key_of([*(file.parsed.code for file in self.files.values() if file.path), *names])

    @cached_property
    def imported(self) -> list[str]:
        """The modules and definitions of this package that the files import, by dotted name."""
        return sorted({n for file in self.files.values() for n in file.parsed.bound if is_ours(n)})

    def used_by(self, module: str) -> "OwnSource":
        """Return the part of this source that one of its modules may use."""
        found = _closure([*sorted(self.computed), *with_parents(module)], self.files.get)
        return OwnSource(found, self.computed)


loaded_sources: dict[str, OwnSource] = {}
"""The source that each user's method was run from, by the name of its module."""


@cache
def source_key(*modules: str) -> str:
    """Return a key of whole modules of this package and of all that they import from it."""
    found = _closure(modules, package_file)
    return key_of({name: file.parsed.code for name, file in found.items()})


def own_source(module: str) -> OwnSource:
    """Return the source that a module outside this package was run from."""
    if module not in loaded_sources:
        loaded = sys.modules[module]
        path, package = loaded.__file__ or "", loaded.__package__ or ""
        files = {module: SourceFile(path, Path(path).read_bytes(), package)}

        def read(name: str) -> SourceFile | None:
            if name not in files and (file := find_own(name, files, module)):
                files[name] = file
            return files.get(name)

        _closure(reversed(with_parents(module)), read)
        loaded_sources[module] = OwnSource(files)
    return loaded_sources[module]


def find_own(
    name: str, found: Mapping[str, SourceFile], main: str, nearest: Sequence[str] = ()
) -> SourceFile | None:
    """Read the module that `import name` would run, unless it is absent or part of a library.

    `found` must hold its parent. The package of `main` is the user's even if it is installed.
    Of the user's modules of one name, that in the `nearest` folders is taken.
    """
    parent, _, last = name.rpartition(".")
    if parent:
        folders = found[parent].folders if parent in found else None
        spec = PathFinder.find_spec(last, folders) if folders else None
    elif is_ours(name) or name in {"", "__main__"} or name in sys.stdlib_module_names:
        return None
    else:
        finders = (each for each in sys.meta_path if not is_ours(type(each).__module__))
        spec = next(filter(None, (each.find_spec(name, None) for each in finders)), None)
    if not spec:
        return None
    paths = _folders(spec) or ([spec.origin] if spec.origin and spec.has_location else [])
    if name.partition(".")[0] != main.partition(".")[0] and all(map(is_installed, paths)):
        return None
    if not parent and (nearer := PathFinder.find_spec(name, nearest)) and nearer.has_location:
        spec = nearer
    path, folders = spec.origin if spec.has_location else None, _folders(spec)
    # By its loader, since it may lie in a zip file.
    read = getattr(spec.loader, "get_data", lambda path: Path(path).read_bytes())
    content = read(path) if path else b""
    return SourceFile(path, content, name if folders else parent, folders or None)


def _folders(spec: ModuleSpec) -> list[str]:
    return [str(Path(each).absolute()) for each in spec.submodule_search_locations or ()]


def is_installed(location: str) -> bool:
    """Return whether a module's file or a package's folder is part of Python or of a library."""
    path = Path(location)
    return (
        bool({"site-packages", "dist-packages"} & set(path.parts))
        or path.is_relative_to(sysconfig.get_path("stdlib"))
        or path.name in _installed_in(path.parent)
    )


@cache
def _installed_in(folder: Path) -> set[str]:
    """Return the names that an installer has put into a folder, as `pip install --target` does."""
    records = (each.read_text("utf-8").splitlines() for each in folder.glob("*.dist-info/RECORD"))
    return {row[0].partition("/")[0] for record in records for row in csv.reader(record) if row}


def with_parents(module: str) -> list[str]:
    """Return `a`, `a.b` and `a.b.c` for `a.b.c`."""
    return list(accumulate(module.split("."), "{}.{}".format))


def is_ours(module: str) -> bool:
    """Return whether a dotted name lies in this package."""
    return module.partition(".")[0] == PACKAGE


def package_version() -> str:
    """Return the version number with a key of all the package's code, to compare nodes by."""
    return f"{__version__} (code {source_key(*package_modules())[:8]})"


def _closure(
    names: Iterable[str], read: Callable[[str], SourceFile | None]
) -> dict[str, SourceFile]:
    """Read the named modules and all that they import, as far as `read` finds them."""
    found: dict[str, SourceFile] = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name not in found and (file := read(name)):
            found[name] = file
            waiting += file.parsed.imports
    return found


@cache
def package_file(name: str) -> SourceFile | None:
    """Read a module of this package, or return None if the name is not one."""
    if not (path := package_modules().get(name)):
        return None
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    return SourceFile(str(path), path.read_bytes(), package)


@cache
def package_modules() -> dict[str, Path]:
    """Return the path of each module of this package, by its dotted name."""
    paths = {
        path.relative_to(ROOT).with_suffix(""): path for path in (ROOT / PACKAGE).rglob("*.py")
    }
    return {".".join(stem.parts).removesuffix(".__init__"): path for stem, path in paths.items()}


def _parsed(content: bytes, package: str) -> _ParsedFile:
    tree = ast.parse(content)
    names: list[str] = []
    origins: list[str] = []
    prefixes: list[str] = []
    calls_import = b"import_module" in content or b"__import__" in content
    for node in ast.walk(tree):
        # A relative import outside a package names nothing.
        with suppress(ImportError):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package)
                names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
                origins.append(origin)
            elif isinstance(node, ast.FunctionDef | ast.Lambda) and calls_import:
                for name, whole in _imported_by_call(node, package):
                    (names if whole else prefixes).append(name)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [each for each in node.body if not _is_docstring(each)]
    # This package's `__init__` files compute nothing, and one holds the version number.
    imports = [each for name in names for each in ([name] if is_ours(name) else with_parents(name))]
    return _ParsedFile(
        ast.unparse(tree), imports, list(Counter(names) - Counter(origins)), prefixes
    )


def _imported_by_call(function: ast.AST, package: str) -> Iterator[tuple[str, bool]]:
    """Yield the literal start of each `import_module` name, and whether that is all of it."""
    for call in ast.walk(function):
        match call:
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module")
            ):
                name, *others = *call.args, *(keyword.value for keyword in call.keywords)
                start = _literal_start(name)
                anchor = _literal_start(others[0]) if others else ""
                yield resolve_name(start, anchor or package), isinstance(name, ast.Constant)


def _literal_start(text: ast.expr) -> str:
    match text:
        case ast.Constant(str(start)):
            return start
        case ast.JoinedStr([first, *_]) | ast.BinOp(first, ast.Add()):
            return _literal_start(first)
    return ""


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
