"""Validation errors in the terms of the file that the user wrote."""

import reprlib
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import MappingNode, Node, SequenceNode

from writerid_bench.config.search_spaces import KeyPath
from writerid_bench.errors import suggestion


def validation_messages(error: ValidationError, given: Any) -> dict[KeyPath, str]:
    messages: dict[KeyPath, list[str]] = {}
    for details in error.errors():
        messages.setdefault(_place(details, given), []).append(_message(details))
    return {place: "; ".join(dict.fromkeys(each)) for place, each in messages.items()}


def line_of(place: KeyPath, node: Node) -> int:
    """The line of a place, or of the nearest one around it that the document spells out."""
    line: int = node.start_mark.line
    for step in place:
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


def _place(details: ErrorDetails, given: Any) -> KeyPath:
    """The keys to a mistake, less those that pydantic adds for the branches of a union."""
    place: list[str | int] = []
    cause = details.get("ctx", {}).get("error")
    for step in (*details["loc"], *getattr(cause, "place", ())):
        if step in (range(len(given)) if isinstance(given, list) else _keys(given)):
            place.append(step)
            given = given[step]
    return tuple(place)


def _keys(node: Any) -> Any:
    return node if isinstance(node, dict) else ()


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
