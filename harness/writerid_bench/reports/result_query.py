"""Filtering and sorting rows of results by their fields, for `results --where` and `--sort`."""

import json
import operator
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from writerid_bench.errors import InputError, suggestion

Row = dict[str, Any]

ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
FILTER = re.compile(r"\s*(?P<field>[\w.-]+)\s*(?P<sign>!=|<=|>=|[=<>])\s*(?P<value>.*)", re.DOTALL)


def query_rows(
    rows: Sequence[Row], fields: Collection[str], where: Sequence[str], sort: Sequence[str]
) -> list[Row]:
    """Return the rows that pass every filter in `where`, ordered by the fields in `sort`.

    A filter is a field, a sign and a value, as in `params.C>=3`. A field to sort by may start with
    a minus for descending order. Rows that lack its value come last either way.
    """
    filters = list(map(_parsed, where))
    named = [("--where", each["field"]) for each in filters]
    named += [("--sort", each.removeprefix("-")) for each in sort]
    known = {*fields, *(path for row in rows for path in _paths(row))} if named else set()
    for option, field in named:
        if field not in known:
            raise InputError(f"{option}: there is no field '{field}'. {suggestion(field, known)}")

    kept = [row for row in rows if all(_passes(row, **each) for each in filters)]
    for each in reversed(sort):
        field, descending = each.removeprefix("-"), each.startswith("-")
        kept.sort(key=lambda row: _sort_key(_value(row, field)), reverse=descending)
        kept.sort(key=lambda row: _value(row, field) is None)
    return kept


def _parsed(text: str) -> dict[str, str]:
    if not (found := FILTER.fullmatch(text)):
        raise InputError(
            f"--where {text}: give a field, one of = != < <= > >=, and a value, as in fold=0 "
            "or 'params.C>=3'. Quote it, or the shell takes < and > for itself."
        )
    if found["sign"] in ORDERINGS and not _is_number(_decoded(found["value"])):
        raise InputError(f"--where {text}: {found['sign']} needs a number, such as 0.9 for 90%.")
    return found.groupdict()


def _passes(row: Row, field: str, sign: str, value: str) -> bool:
    found = _value(row, field)
    if sign in ORDERINGS:
        return _is_number(found) and ORDERINGS[sign](found, _decoded(value))
    # A name such as 007 or true is still a name.
    return bool(found == (value if isinstance(found, str) else _decoded(value))) == (sign == "=")


def _decoded(text: str) -> Any:
    for decode in (json.loads, float):
        with suppress(ValueError):
            return decode(text)
    return text


def _paths(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        yield name
        if isinstance(value, dict):
            yield from (f"{name}.{path}" for path in _paths(value))


def _value(row: Row, path: str) -> Any:
    value: Any = row
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _sort_key(value: Any) -> tuple[float, str]:
    """Order numbers by size, and then any other values as text."""
    return (value, "") if _is_number(value) else (float("inf"), str(value))
