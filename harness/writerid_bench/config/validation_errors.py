"""Rewording pydantic's validation errors for users, and finding their lines in a sweep file."""

import reprlib
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import MappingNode, Node, SequenceNode

from writerid_bench.config.search_spaces import KeyPath
from writerid_bench.errors import suggestion


def validation_messages(error: ValidationError, given: Any) -> dict[KeyPath, str]:
    """Return a plain message for each mistake in `given`, by the keys that lead to the mistake."""
    messages: dict[KeyPath, list[str]] = {}
    for details in error.errors():
        messages.setdefault(_key_path(details, given), []).append(_message(details))
    return {key_path: "; ".join(dict.fromkeys(each)) for key_path, each in messages.items()}


def line_of(key_path: KeyPath, node: Node) -> int:
    """Return the line of a key path in a YAML document, or that of its nearest parent there."""
    line: int = node.start_mark.line
    for step in key_path:
        children: dict[Any, Any] = {}
        if isinstance(node, MappingNode):
            children = {str(key.value): (key, value) for key, value in node.value}
        elif isinstance(node, SequenceNode):
            children = {number: (item, item) for number, item in enumerate(node.value)}
        if step not in children:
            break
        marked, node = children[step]
        line = marked.start_mark.line
    return line + 1


def _key_path(details: ErrorDetails, given: Any) -> KeyPath:
    """Return the keys to a mistake, less those that pydantic adds for the branches of a union."""
    key_path: list[str | int] = []
    cause = details.get("ctx", {}).get("error")
    for step in (*details["loc"], *getattr(cause, "key_path", ())):
        steps = range(len(given)) if isinstance(given, list) else given
        if isinstance(steps, range | dict) and step in steps:
            key_path.append(step)
            given = given[step]
    return tuple(key_path)


def _message(details: ErrorDetails) -> str:
    kind, value, context = details["type"], details["input"], details.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if value is None:
        return "is empty. Give it a value, or remove it"
    if kind == "missing":
        return f"needs the key '{details['loc'][-1]}'"
    message = f"{details['msg'].replace('Input should', 'should')}, not {reprlib.repr(value)}"
    if kind in ("model_type", "model_attributes_type"):
        return f"should hold keys and values, not {reprlib.repr(value)}"
    if kind == "tuple_type":
        return f"should be a list in square brackets, not {reprlib.repr(value)}"
    several = isinstance(value, list | dict) and kind != "too_short"
    if several and details["loc"][:1] == ("methods",):
        return f"{message}. To try several values, write {{grid: [...]}}"
    if kind == "literal_error" and len(choices := context["expected"].split("'")[1::2]) > 1:
        return f"{message}. {suggestion(value, choices)}"
    return f"{message}. Put it in quotes" if kind == "string_type" else message
