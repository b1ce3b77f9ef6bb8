"""Finding a method: a built-in one, an installed one, or a class in a user's file."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path

from writerid_bench.errors import InputError, suggestion
from writerid_bench.files import expanded_path
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method
from writerid_bench.methods.importer import Importer, load_file, load_installed
from writerid_bench.methods.registry import METHODS
from writerid_bench.source import is_ours

ENTRY_POINTS = "writerid_bench.methods"


def method_names() -> list[str]:
    """The built-in ones, and then the installed ones."""
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(name: str, folder: Path = Path()) -> type[Method]:
    """`name` is one of `method_names`, or `FILE.py:Class` with the file relative to `folder`."""
    if name in METHODS:
        return METHODS[name]
    file, _, attribute = name.rpartition(":")
    if file.endswith(".py"):
        importer = _loaded((folder / expanded_path(file)).resolve())
        if attribute not in (names := vars(importer.module)):
            raise InputError(f"{file} has no {attribute}. {suggestion(attribute, names)}")
        return _named(_checked(names[attribute], name), importer, attribute)
    for entry_point in entry_points(group=ENTRY_POINTS, name=name):
        with _blamed_on(f"the entry point {entry_point.value}"):
            importer, attribute = load_installed(entry_point.module), entry_point.attr
            loaded = reduce(getattr, attribute.split("."), importer.module)
        method = _named(_checked(loaded, entry_point.value), importer, attribute)
        method.name = name
        return method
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


def _named(method: type[Method], importer: Importer, attribute: str) -> type[Method]:
    """Gives a class that a helper or a function made the name by which it was found.

    Its key and its workers go by that name, and the one that it came with may not be unique.
    """
    defined_there = vars(importer.module).get(method.__qualname__) is method
    if not is_ours(method.__module__) and not (
        defined_there and method.__module__ == importer.main
    ):
        method.__module__, method.__qualname__ = importer.main, attribute
    return method


def try_declarations(method: Method) -> None:
    """So that a mistake in what a user's method declares is told as one, before any work."""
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
