"""The JSON Schema of a sweep file, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from writerid_bench.config.search_spaces import LISTS, RANGES
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.data.readers import READERS
from writerid_bench.methods.plugins import find_method, method_names
from writerid_bench.settings import Settings

Schema = dict[str, Any]

OWN_METHOD = {
    "properties": {"method": {"type": "string", "pattern": r"\.py:\w+$"}},
    "required": ["method"],
    "type": "object",
}


def sweep_schema() -> Schema:
    """Return the JSON Schema of a sweep file, covering every dataset format and known method."""
    known = {name: find_method(name) for name in method_names()}
    models: list[type[Settings]] = [Sweep, *READERS.values(), *known.values()]
    _, top = models_json_schema([(model, "validation") for model in models])
    definitions = top["$defs"]
    sweep, entry = definitions.pop("Sweep"), definitions.pop("Entry")
    del definitions["Reader"]

    def sweepable(value: Schema) -> Schema:
        """Return a parameter's schema, widened to accept search spaces at any depth."""
        plain = {key: each for key, each in value.items() if key not in ("default", "description")}
        if nested := definitions.get(plain.get("$ref", "").rpartition("/")[2]):
            keys = {key: sweepable(each) for key, each in nested["properties"].items()}
            plain = nested | {"properties": keys}
        spaces = [_space(kind, {"items": plain, "minItems": 1}) for kind in LISTS]
        bounds = {"items": {"type": "number"}, "minItems": 2, "maxItems": 2}
        spaces += [_space(kind, bounds) for kind in RANGES if _is_number(plain)]
        notes = {key: value[key] for key in ("default", "description") if key in value}
        return notes | {"anyOf": [plain, *spaces]}

    readers = [definitions.pop(reader.__name__) for reader in READERS.values()]
    for reader in readers:
        reader["required"] = ["format", *reader.get("required", [])]
    methods = [definitions.pop(method.__name__) for method in known.values()]
    for name, method in zip(known, methods, strict=True):
        parameters = {key: sweepable(value) for key, value in method["properties"].items()}
        labels = {"method": {"const": name}, "name": entry["properties"]["name"]}
        method |= {"properties": labels | parameters, "required": ["method"]}

    keys = sweep["properties"]
    keys["dataset"] = {"description": keys["dataset"]["description"], "anyOf": readers}
    definitions["Protocol"]["properties"]["test_dataset"]["anyOf"] = [*readers, {"type": "null"}]
    keys["methods"]["items"] = {"anyOf": [*methods, OWN_METHOD]}
    for key in ("seeds", "test_warp", "test_conditions"):
        keys[key] = {"anyOf": [keys[key], keys[key]["items"]]}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {**dialect, **sweep, "required": ["methods"], "$defs": definitions}


def _space(kind: str, values: Schema) -> Schema:
    return {
        "type": "object",
        "properties": {kind: {"type": "array", **values}},
        "required": [kind],
        "additionalProperties": False,
    }


def _is_number(value: Schema) -> bool:
    return value.get("type") in ("number", "integer") or any(
        map(_is_number, value.get("anyOf", []))
    )
