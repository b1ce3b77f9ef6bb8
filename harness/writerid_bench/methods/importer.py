"""Runs a user's modules from a snapshot of their source, so that what runs is what is keyed.

Python's own import would not do. It keeps one module of a name for as long as the process lives,
trusts bytecode that is a second out of date, and needs the files on every node.
"""

import builtins
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from itertools import chain, count
from os import PathLike
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from writerid_bench.keys import key_of
from writerid_bench.source import (
    OwnSource,
    SourceFile,
    find_own,
    is_installed,
    loaded_sources,
    with_parents,
)

_latest: dict[Path | str, "Importer"] = {}
importers: dict[str, "Importer"] = {}
"""The importer of each user's method, by the name of the method's module."""


def load_file(file: Path, content: bytes) -> "Importer":
    """Run a file as a module of its own, which may import the modules beside it."""
    known = _latest.get(file)
    if not (known and known.files[known.main].content == content and known.is_current()):
        main = _free_name(source := SourceFile(str(file), content, ""))
        known = _latest[file] = Importer(main, {main: source}, [str(file.parent)]).load()
    return known


def _free_name(file: SourceFile) -> str:
    """Name a module after its code, since pickles and numba's cache outlive the process."""
    name = f"method_{key_of(file.parsed.code)}"
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(each for each in names if each not in importers)


def load_installed(module: str) -> "Importer":
    """Run the module that an entry point names."""
    if not ((known := _latest.get(module)) and known.is_current()):
        known = _latest[module] = Importer(module, {}, []).load()
    return known


class Importer:
    """The snapshot of one method's module and of the user's other modules that it imports.

    `load` takes the snapshot. A pickled copy runs the same source in another process.
    """

    def __init__(self, main: str, files: dict[str, SourceFile], folders: list[str]) -> None:
        self.main, self.files = main, files
        self._folders = folders
        """The folders that the modules need on `sys.path`."""
        self._loading = self._active = False
        self._asked: set[str] = set()
        """The names that were looked up for the snapshot."""
        self._checkable = True
        """Whether looking those up again would show every change."""
        self._libraries: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        self._displaced: dict[str, ModuleType] = {}
        self._outer_path: list[str] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Importer, (self.main, self.files, self._folders)

    @property
    def module(self) -> ModuleType:
        """The method's module, run from the snapshot."""
        return self._import_module(self.main)

    def load(self) -> "Importer":
        """Run the module, and read all that it imports now or that its functions may later."""
        importlib.invalidate_caches()
        self._loading = True
        with self.active():
            self._import_module(self.main)
            scanned: set[str] = set()
            while waiting := sorted(self.files.keys() - scanned):
                scanned.update(waiting)
                for parsed in (self.files[name].parsed for name in waiting):
                    for name in parsed.imports:
                        self._require(name)
                    for prefix in parsed.prefixes:
                        self._require_all(prefix)
        self._loading = False
        named = OwnSource(self.files).used_by(self.main).files
        computed = frozenset(self.files.keys() - named.keys())
        loaded_sources[self.main] = OwnSource(self.files, computed).used_by(self.main)
        importers[self.main] = self
        return self

    def is_current(self) -> bool:
        """Return whether loading the module again would read the same files."""
        importlib.invalidate_caches()
        with self.active():
            asked = self._asked
            return self._checkable and all(self._find(n) == self.files.get(n) for n in asked)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put the snapshot's modules in `sys.modules` for the block, and then restore it."""
        if self._active:
            yield
            return
        self._active, self._outer_path = True, (path := sys.path)
        for name in self.files:
            self._displace(name)
        sys.modules.update(self._modules)
        # New lists, since another thread may be going through the old ones.
        sys.meta_path, sys.path = [self, *sys.meta_path], [*path, *self._folders]
        try:
            yield
        finally:
            added = [each for each in dict.fromkeys(map(str, sys.path)) if each not in path]
            self._folders += [each for each in added if each not in self._folders]
            # Libraries extend the path too, as they are imported.
            path += filter(is_installed, added)
            sys.meta_path, sys.path = [each for each in sys.meta_path if each is not self], path
            self._modules = {name: sys.modules[name] for name in self.files if name in sys.modules}
            sys.modules.update(self._displaced)
            self._active, self._displaced = False, {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Answer an import from the snapshot. Python calls this through `sys.meta_path`."""
        if not (file := self.files.get(name)) or file.compiled:
            return None
        return self._spec(name, file)

    def _spec(self, name: str, file: SourceFile) -> ModuleSpec:
        spec = ModuleSpec(name, _Loader(name, file, self), origin=file.path)
        spec.has_location = bool(file.path)
        spec.submodule_search_locations = file.folders and list(file.folders)
        return spec

    def _displace(self, name: str) -> None:
        if module := sys.modules.pop(name, None):
            self._displaced[name] = module

    def _nearest(self) -> list[str]:
        """Return the method's own folder and those that its modules have put on `sys.path`."""
        return [str(p) for p in sys.path if p in self._folders or p not in self._outer_path]

    def _find(self, name: str) -> SourceFile | None:
        return find_own(name, self.files, self.main, self._nearest())

    def _require(self, module: str) -> None:
        """Make sure that a module and its parents are in the snapshot if they are the user's."""
        for name in with_parents(module):
            if name in self.files or name in self._libraries:
                continue
            if self._loading:
                self._asked.add(name)
            loader = getattr(sys.modules.get(name), "__loader__", None)
            if file := self._find(name):
                self._add(name, file)
            if file or (isinstance(loader, _Loader) and loader.importer is not self):
                self._displace(name)
            elif name in sys.modules:
                self._libraries.add(name)

    def _add(self, name: str, file: SourceFile) -> None:
        if not self._loading:
            raise ImportError(
                f"{file.path or name} is not in the method's key, because it could not be found "
                "when the method was loaded. Import it at the top of the file."
            )
        self.files[name] = file

    def _require_all(self, prefix: str) -> None:
        """Add to the snapshot every module of the user's whose name has this prefix."""
        self._checkable = False
        package = prefix.rpartition(".")[0]
        if package:
            self._require(package)
            folders = self.files[package].folders if package in self.files else None
            names = [f"{package}.{each.name}" for each in pkgutil.iter_modules(folders or [])]
        else:
            names = [*(each.name for each in pkgutil.iter_modules(self._nearest())), *self.files]
        for name in (name for name in names if name.startswith(prefix)):
            self._require(name)
            if name in self.files:
                self._require_all(f"{name}.")

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Stand in for `__import__` in the user's modules."""
        whole = importlib.util.resolve_name("." * level + name, (globals or {}).get("__package__"))
        with self.active():
            for each in (whole, *(f"{whole}.{attribute}" for attribute in fromlist or ())):
                self._require(each)
            module = builtins.__import__(name, globals, locals, fromlist or (), level)
        if module is importlib:
            return _changed(module, import_module=self._import_module, util=self._util())
        return self._util() if module is importlib.util else module

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        with self.active():
            self._require(importlib.util.resolve_name(name, package))
            return importlib.import_module(name, package)

    def _util(self) -> ModuleType:
        return _changed(importlib.util, spec_from_file_location=self._spec_from_file_location)

    def _spec_from_file_location(self, name: str, location: PathLike[str], **more: Any) -> Any:
        if is_installed(path := str(Path(location).absolute())):
            return importlib.util.spec_from_file_location(name, location, **more)
        label = next((each for each, file in self.files.items() if file.path == path), None)
        if not label:
            label, self._checkable = f"<file {len(self.files):04}>", False
            self._add(label, SourceFile(path, Path(path).read_bytes(), ""))
        return self._spec(name, self.files[label])


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: SourceFile, importer: Importer) -> None:
        super().__init__(name, file.path or str(Path(*(file.folders or [])[:1], "__init__.py")))
        self._content, self.importer = file.content, importer

    def get_data(self, path: str) -> bytes:
        return self._content if path == self.path else super().get_data(path)

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self._content, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.importer._import}
        if module.__name__ in sys.modules:
            # Processes that the method starts through joblib could not import it.
            cloudpickle.register_pickle_by_value(module)
        exec(self.get_code(None), vars(module))


def _changed(module: ModuleType, **attributes: object) -> ModuleType:
    """Return a view of a module in which some attributes differ."""
    view = ModuleType(module.__name__)
    vars(view).update(vars(module), __getattr__=lambda name: getattr(module, name), **attributes)
    return view
