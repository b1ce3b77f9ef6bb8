"""Keys of the source code that a computation can run, read without importing it.

The unit is the top-level definition: a function, a whole class, a constant or an imported name.
A key covers the definitions that are reachable by name from some roots, and whatever their modules
execute on import. Comments, docstrings and error messages are left out. In doubt, code is included.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import resolve_name
from threading import Lock

from writerid_bench.keys import key_of
from writerid_bench.source import PACKAGE, OwnSource, package_file, package_modules, with_parents

ON_IMPORT = "<on import>"
"""The name of the definition that holds a module's statements with side effects."""
PURE_DECORATORS = {
    "dataclass",
    "cache",
    "lru_cache",
    "contextmanager",
    "njit",
    "no_grad",
    "inference_mode",
}
"""Any other decorator may register what it decorates, which is a side effect."""

_reading = Lock()
"""Syntax trees are stripped in place, and the tracking thread computes keys too."""


@cache
def code_key(*roots: str, without: str | None = None) -> str:
    """Return the key of the code that `reachable_code` finds."""
    return key_of(reachable_code(*roots, without=without))


def reachable_code(*roots: str, without: str | None = None) -> dict[str, list[str]]:
    """Return the stripped source of each definition that the roots reach, by its dotted name.

    A root is the dotted name of a definition or a whole module. Names outside this package are
    ignored, and so is the module `without`.
    """
    found: dict[str, list[str]] = {}
    waiting, seen = list(roots), set[str]()
    with _reading:
        while waiting:
            if (reference := waiting.pop()) in seen:
                continue
            seen.add(reference)
            if not (module_name := _module_name(reference)) or module_name == without:
                continue
            module = _read_module(module_name)
            path = reference.split(".")[module_name.count(".") + 1 :]
            waiting += module.imported
            for name, attributes in module.select(path):
                for statement in module.definitions[name]:
                    waiting += statement.references(attributes)
                    found[f"{module.name}.{name}"] = [s.source for s in module.definitions[name]]
    return found


def key_without_messages(own: OwnSource) -> str:
    """Return a key of a user's whole files, less comments, docstrings and error messages.

    Code that reads an exception that it has caught may compute with it, so it keeps its messages.
    """
    sources = [_without_messages(file.content) for file in own.files.values() if file.path]
    computed = [name.rpartition(".")[2] for name in sorted(own.computed)]
    return own.key if None in sources else key_of(sources, computed)


@cache
def _without_messages(content: bytes) -> str | None:
    try:
        tree = _MessageRemover().visit(ast.parse(content))
    except (SyntaxError, ValueError):
        return None
    return None if reads_exceptions(tree) else ast.unparse(tree)


def reads_exceptions(tree: ast.AST) -> bool:
    """Return whether the code can see the arguments of an exception that it has caught."""
    return any(
        (isinstance(node, ast.ExceptHandler) and node.name in _names_read(node))
        or (isinstance(node, ast.Attribute) and node.attr in {"exc_info", "exception"})
        or (isinstance(node, ast.FunctionDef) and node.name == "__exit__")
        for node in ast.walk(tree)
    )


@dataclass
class _Statement:
    """A top-level statement. It is stripped only if a key reaches it."""

    node: ast.stmt
    module: "_Module"
    target: str | None = None
    """For an import, the dotted name of what it binds."""

    @property
    def source(self) -> str:
        return self.target or self._analysis[0]

    def references(self, attributes: list[str]) -> list[str]:
        """Return the dotted names that it uses. An import passes on the attributes asked of it."""
        return [".".join([self.target, *attributes])] if self.target else self._analysis[1]

    @cached_property
    def _analysis(self) -> tuple[str, list[str]]:
        tree = _MessageRemover().visit(ast.Module([self.node], []))
        (finder := _NameFinder(self.module.package)).visit(tree)
        used = [(name, dot + rest) for name, dot, rest in (n.partition(".") for n in finder.names)]
        references = [
            f"{self.module.name}.{name}{rest}"
            for name, rest in used
            if name in self.module.definitions
        ]
        for alias, target in finder.imports:
            references += [target + rest for name, rest in used if name == alias] or [target]
        return ast.unparse(tree), references


class _Module:
    """One module of this package, as its top-level statements by the names that they bind."""

    def __init__(self, name: str) -> None:
        file = package_file(name)
        assert file
        self.name, self.package = name, file.package
        self.definitions: defaultdict[str, list[_Statement]] = defaultdict(list)
        # The root's `__init__` holds the version number and the telemetry switches.
        self.imported = [f"{each}.{ON_IMPORT}" for each in with_parents(name)[1:]]
        """The side effects of importing this module: its own, and those of what it imports."""
        self._tree = ast.parse(file.content)
        for node in self._tree.body:
            self._add(node)

    def select(self, path: list[str]) -> list[tuple[str, list[str]]]:
        """Return the definition that a path names, with the path's rest, or else all of them."""
        if path and path[0] in self.definitions:
            return [(path[0], path[1:])]
        return [] if path == [ON_IMPORT] else [(name, []) for name in self.definitions]

    def _add(self, node: ast.stmt, *, executed: bool = True) -> None:
        match node:
            case ast.If(ast.Name("TYPE_CHECKING"), body, []):
                for each in body:
                    self._add(each, executed=False)
            case ast.Import() | ast.ImportFrom():
                for name, target in _imports(node, self.package):
                    self.definitions[name].append(_Statement(node, self, target))
                    if executed and (module := _module_name(target)) and module != PACKAGE:
                        self.imported.append(f"{module}.{ON_IMPORT}")
            case ast.Expr(ast.Constant()):
                pass
            case _:
                statement = _Statement(node, self)
                for name in self._bound_by(node):
                    self.definitions[name].append(statement)

    def _bound_by(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name):
                decorators = (ast.unparse(each).partition("(")[0] for each in node.decorator_list)
                pure = all(each.rpartition(".")[2] in PURE_DECORATORS for each in decorators)
                return [name] if pure else [name, ON_IMPORT]
            case ast.TypeAlias(ast.Name(name)):
                return [name]
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                # A private name that is never read is assigned only for the side effect.
                unread = name.startswith("_") and name not in _names_read(self._tree)
                return [name, ON_IMPORT] if unread else [name]
            case ast.Assign([ast.Tuple(targets)]) if all(isinstance(t, ast.Name) for t in targets):
                return list(map(ast.unparse, targets))
        return [ON_IMPORT]


_read_module = cache(_Module)


def _module_name(reference: str) -> str | None:
    """Return the module of this package that a dotted name lies in, if there is one."""
    return next((n for n in reversed(with_parents(reference)) if n in package_modules()), None)


def _imports(node: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, str]]:
    """Yield each name that an import binds, with the dotted name of what it imports."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            name = ON_IMPORT if alias.name == "*" else alias.asname or alias.name
            yield name, f"{origin}.{alias.name}"
        else:
            # `import a.b` binds `a`, so its uses do not say which module they mean.
            yield alias.asname or (ON_IMPORT if "." in alias.name else alias.name), alias.name


class _NameFinder(ast.NodeVisitor):
    """Collects a statement's dotted names and imports, and drops its annotations and `wording`.

    An annotation computes nothing, but it names the class whose methods the function calls.
    """

    def __init__(self, package: str) -> None:
        self.names: set[str] = set()
        self.imports: list[tuple[str, str]] = []
        self._package = package

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name):
                self.names.add(name)
            case ast.Attribute(ast.Name(name), attribute):
                self.names.add(f"{name}.{attribute}")
            case ast.Call(ast.Name("wording"), [ast.Constant()]):
                node.args = []
                self.generic_visit(node)
            case ast.Import() | ast.ImportFrom():
                self.imports += _imports(node, self._package)
            case ast.arg(annotation=ast.expr() as annotation):
                self._add_annotation(annotation)
                node.annotation = None
            case ast.FunctionDef(returns=ast.expr() as annotation):
                self._add_annotation(annotation)
                node.returns = None
                self.generic_visit(node)
            case ast.AnnAssign(annotation=annotation):
                self._add_annotation(annotation)
                self.generic_visit(node)
            case _:
                self.generic_visit(node)

    def _add_annotation(self, annotation: ast.expr) -> None:
        """Read the annotation as text, so that quoted names count too."""
        text = annotation.id if isinstance(annotation, ast.Name) else ast.unparse(annotation)
        self.names.update(re.findall(r"[^\W\d][\w.]*", text))


class _MessageRemover(ast.NodeTransformer):
    """Removes docstrings, error and warning messages, and variables that only those read."""

    def __init__(self) -> None:
        self._in_messages: set[str] = set()

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        match node.value:
            case ast.Constant():
                return None
            case ast.Call(ast.Attribute(ast.Name("warnings"), "warn"), [message, *_] as arguments):
                self._in_messages |= _names_read(message)
                del arguments[0]
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self._in_messages |= _names_read(node)
        return ast.Assert(node.test)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        """Keep the class, which decides what catches the error, but not a wording function."""
        self._in_messages |= _names_read(node)
        raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        if isinstance(raised, ast.Name) and raised.id.islower():
            raised = ast.Constant(raised.id)
        return ast.Raise(raised)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self._in_messages = self._in_messages, set()
        self.generic_visit(node)
        before, self._in_messages = self._in_messages, self._in_messages | outer
        while before and (unread := before - (after := _names_read(node))):
            before = after
            for parent in ast.walk(node):
                for part in ("body", "orelse"):
                    if isinstance(block := getattr(parent, part, None), list):
                        block[:] = _without_message_variables(block, unread)
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        # Only compound statements hold statements, and the rest are most of a tree.
        compound = not isinstance(node, ast.expr) and {"body", "cases"} & {*node._fields}
        return super().generic_visit(node) if compound else node


def _without_message_variables(block: list[ast.stmt], unread: Iterable[str]) -> Iterator[ast.stmt]:
    """Drop an assignment that only messages read, if it is text or the block is bound to raise."""
    for number, statement in enumerate(block):
        match statement:
            case ast.Assign([ast.Name(name)], value) if name in unread:
                following = (s for s in block[number:] if not isinstance(s, ast.Assign))
                if _is_text(value) or isinstance(next(following, None), ast.Raise):
                    continue
        yield statement


def _is_text(value: ast.expr) -> bool:
    match value:
        case ast.IfExp(_, first, second) | ast.BinOp(first, ast.Add(), second):
            return _is_text(first) or _is_text(second)
        case ast.Constant(str()) | ast.JoinedStr():
            return True
    return False


def _names_read(tree: ast.AST) -> set[str]:
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                names.add(name)
            case ast.Global(shared) | ast.Nonlocal(shared):
                names.update(shared)
    return names
