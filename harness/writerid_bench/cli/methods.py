"""The `methods` and `schema` commands, which list what a sweep file may set."""

import json
from typing import Annotated, Any, Literal

import typer

from writerid_bench.cli.options import UnusedWorkspace
from writerid_bench.cli.output import print_json, print_prose_table
from writerid_bench.files import DEFAULT_WORKSPACE

HEADERS = ["parameter", "values", "default", "meaning"]
BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
BOUNDS |= {"multipleOf": "a multiple of"}


def methods(
    format: Annotated[
        Literal["table", "json", "markdown"], typer.Option(help="The output format.")
    ] = "table",
    workspace: UnusedWorkspace = DEFAULT_WORKSPACE,
) -> None:
    """List the methods and their parameters."""
    from writerid_bench.methods.plugins import find_method, method_names

    known = {name: find_method(name) for name in method_names()}
    if format == "json":
        print_json({name: method.model_json_schema() for name, method in known.items()})
        return
    for name, method in known.items():
        if format == "markdown":
            print(f"## `{name}`\n\n{method.__doc__}\n")
            for row in (HEADERS, ["---"] * len(HEADERS), *_rows(method.model_json_schema(), "`")):
                print(f"| {' | '.join(row)} |")
            print()
        else:
            print(f"{name}: {method.__doc__}")
            print_prose_table(HEADERS, _rows(method.model_json_schema(), ""))


def schema(workspace: UnusedWorkspace = DEFAULT_WORKSPACE) -> None:
    """Print the sweep file's JSON Schema, for editors."""
    from writerid_bench.config.schema import sweep_schema

    print_json(sweep_schema())


def _rows(method: dict[str, Any], quote: str) -> list[list[str]]:
    """Return a table row for each parameter in a method's JSON Schema."""
    return [
        [
            f"{quote}{name}{quote}",
            _allowed_values(field, method.get("$defs", {})),
            quote + json.dumps(field.get("default", "")).replace('"', "") + quote,
            " ".join(field.get("description", "").split()),
        ]
        for name, field in method["properties"].items()
    ]


def _allowed_values(field: dict[str, Any], definitions: dict[str, Any]) -> str:
    """Describe in words the values that a parameter's JSON Schema allows."""
    if "$ref" in field:
        return f"{{{', '.join(definitions[field['$ref'].rpartition('/')[2]]['properties'])}}}"
    if "anyOf" in field:
        return " or ".join(_allowed_values(each, definitions) for each in field["anyOf"])
    if "enum" in field or "const" in field:
        return ", ".join(field.get("enum", [field.get("const")]))
    if "items" in field:
        return f"list of {_allowed_values(field['items'], definitions)}"
    bounds = [f" {sign} {field[key]:g}" for key, sign in BOUNDS.items() if key in field]
    return str(field.get("type", "any")) + ",".join(bounds)
