"""Finding a method: a built-in one, an installed one, or a class in a user's file."""

import inspect
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from operator import attrgetter
from pathlib import Path
from typing import Any

from writerid_bench.errors import InputError, suggestion
from writerid_bench.files import expanded_path
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method
from writerid_bench.methods.importer import Importer, load_file, load_installed
from writerid_bench.methods.registry import METHODS
from writerid_bench.source import is_ours

ENTRY_POINTS = "writerid_bench.methods"


def method_names() -> list[str]:
    """Return the names of the built-in methods, and then those of the installed ones."""
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(name: str, folder: Path = Path()) -> type[Method]:
    """Return the class for one of `method_names`, or for `FILE.py:Class` relative to `folder`."""
    if name in METHODS:
        return METHODS[name]
    file, _, attribute = name.rpartition(":")
    if file.endswith(".py"):
        importer = _loaded((folder / expanded_path(file)).resolve())
        if attribute not in (names := vars(importer.module)):
            raise InputError(f"{file} has no {attribute}. {suggestion(attribute, names)}")
        method = _checked(names[attribute], name)
        return _as_found(method, importer, attribute, method.name)
    for entry_point in entry_points(group=ENTRY_POINTS, name=name):
        with _blamed_on(f"the entry point {entry_point.value}"):
            importer, attribute = load_installed(entry_point.module), entry_point.attr
            loaded = attrgetter(attribute)(importer.module)
        return _as_found(_checked(loaded, entry_point.value), importer, attribute, name)
    raise InputError(
        f"unknown method '{name}'. {suggestion(name, method_names())} "
        "One of your own is named like my_method.py:MyMethod"
    )


def _checked(found: object, name: str) -> type[Method]:
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{name} is not a subclass of writerid_bench.methods.base.Method")
    if inspect.isabstract(found):
        raise InputError(f"{name} must define {' and '.join(sorted(found.__abstractmethods__))}")
    if taken := {"method", "name"} & found.model_fields.keys():
        raise InputError(f"{name} cannot have a parameter `{taken.pop()}`; sweep files use it")
    return found


@cache
def _as_found(method: type[Method], importer: Importer, attribute: str, name: str) -> type[Method]:
    """Return the class, or a subclass that carries the names by which the class was found.

    Keys and workers go by a class's module and qualified name. Those of a class that a helper
    module or a function made may not be unique, and an entry point gives a `name` of its own.
    """
    module = method.__module__
    module, attribute = (
        (module, method.__qualname__) if is_ours(module) else (importer.main, attribute)
    )
    if (method.__module__, method.__qualname__, method.name) == (module, attribute, name):
        return method

    def restored(instance: Method) -> Method:
        """Undo a hook's naming of the user's own class, as in `return Mine(size=3)`."""
        return alias.model_construct(**dict(instance)) if type(instance) is method else instance

    def __reduce__(self: Method) -> tuple[object, ...]:
        return _blank_instance, (module, attribute), self.__getstate__()

    def sized(self: Method, samples: int, writers: int) -> Method:
        return restored(method.sized(self, samples, writers))

    def for_machine(self: Method, earlier: Sequence[Mapping[str, Any]] = ()) -> Method:
        return restored(method.for_machine(self, earlier))

    names = {"__module__": module, "__qualname__": attribute, "__doc__": method.__doc__}
    hooks = {hook.__name__: hook for hook in (__reduce__, sized, for_machine)}
    alias: type[Method] = type(method.__name__, (method,), {"name": name, **names, **hooks})
    return alias


def _blank_instance(module: str, attribute: str) -> Method:
    """Start to unpickle a method as an instance of the class that the user wrote."""
    method: type[Method] = attrgetter(attribute)(import_module(module))
    return method.__new__(method)


def try_declarations(method: Method) -> None:
    """Call a user's method's declaring hooks, to report a mistake in them before any work."""
    if is_ours(type(method).__module__):
        return
    with _blamed_on(Path(inspect.getfile(type(method)))):
        stages = [*method.image_stages(), *filter(None, [method.fold_stage()])]
        key_of([stage.arguments for stage in stages], [*method.training_warps()])
        key_of({**method.pretrained_files()}, method.source())


def _loaded(file: Path) -> Importer:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    with _blamed_on(file):
        return load_file(file, content)


@contextmanager
def _blamed_on(file: Path | str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise InputError(f"{file}{line}: {type(error).__name__}: {error}") from error
