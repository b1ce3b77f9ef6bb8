"""`methods`: the reference, taken from the methods' own models."""

import json
from typing import Any

from writerid_bench.cli.output import print_json, print_prose_table
from writerid_bench.methods.base import Method
from writerid_bench.methods.plugins import find_method, method_names

HEADERS = ["parameter", "values", "default", "meaning"]
BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
BOUNDS |= {"multipleOf": "a multiple of"}


def print_methods(format: str) -> None:
    known = {name: find_method(name) for name in method_names()}
    if format == "json":
        print_json({name: method.model_json_schema() for name, method in known.items()})
        return
    for name, method in known.items():
        if format == "markdown":
            print(f"## `{name}`\n\n{method.__doc__}\n")
            for row in (HEADERS, ["---"] * len(HEADERS), *_rows(method, "`")):
                print(f"| {' | '.join(row)} |")
            print()
        else:
            print(f"{name}: {method.__doc__}")
            print_prose_table(HEADERS, _rows(method, ""))


def _rows(method: type[Method], quote: str) -> list[list[str]]:
    schema = method.model_json_schema()
    return [
        [
            f"{quote}{name}{quote}",
            _values(field, schema.get("$defs", {})),
            quote + json.dumps(field.get("default", "")).replace('"', "") + quote,
            " ".join(field.get("description", "").split()),
        ]
        for name, field in schema["properties"].items()
    ]


def _values(field: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in field:
        return f"{{{', '.join(definitions[field['$ref'].rpartition('/')[2]]['properties'])}}}"
    if "anyOf" in field:
        return " or ".join(_values(each, definitions) for each in field["anyOf"])
    if "enum" in field or "const" in field:
        return ", ".join(field.get("enum", [field.get("const")]))
    if "items" in field:
        return f"list of {_values(field['items'], definitions)}"
    bounds = [f" {sign} {field[key]:g}" for key, sign in BOUNDS.items() if key in field]
    return str(field.get("type", "any")) + ",".join(bounds)
