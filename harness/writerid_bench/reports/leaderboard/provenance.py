"""What a reviewer needs to repeat a table's scores, without paths or writers' names."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML

from writerid_bench.reports.leaderboard.privacy import WITHHELD, without_paths, without_text
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.workspace.records import EntryRecord, SweepRecord

PUBLIC_KEYS = {
    *("name", "benchmark", "test_warp", "test_conditions", "search"),
    *("format", "unit", "columns", "split", "strangers"),
}
"""The keys of a sweep file whose text is published. Any other text may be a path or a writer."""


@dataclass(frozen=True)
class Provenance:
    """A sweep as it ran, with the versions that computed its winners' results."""

    name: str
    sweep: dict[str, Any]
    """What its sweep file would hold. A record from version 0.1.0 gives no `methods`."""
    versions: dict[str, list[str]]
    """The versions of Python and each library. Cached results may come from several."""
    hardware: list[str]

    @property
    def yaml(self) -> str:
        """The sweep as the text of a sweep file."""
        writer = YAML(typ="safe", pure=True)
        writer.representer.sort_base_mapping_type_on_output = False
        writer.dump(self.sweep, text := io.StringIO())
        return text.getvalue()


def provenance_of(table: LeaderboardTable) -> list[Provenance]:
    """Return the provenance of each sweep that has a row in a table."""
    by_sweep: dict[str, list[LeaderboardRow]] = {}
    for row in table.rows:
        by_sweep.setdefault(row.sweep, []).append(row)
    found = []
    for name, rows in sorted(by_sweep.items()):
        infos = [result.info for row in rows for result in row.all_results]
        versions: dict[str, list[str]] = {}
        for library, version in sorted({it for info in infos for it in info.libraries.items()}):
            versions.setdefault(library, []).append(version)
        hardware = sorted({info.hardware for info in infos})
        found.append(Provenance(name, _public_sweep(rows[0].board.record), versions, hardware))
    return found


def _public_sweep(record: SweepRecord) -> dict[str, Any]:
    known = {"name": record.name, **record.benchmark.settings, "seeds": record.seeds}
    sweep = dict(record.resolved or known)
    # The resources are those of the author's machines.
    sweep.pop("resources", None)
    entries = list(map(_public_entry, sweep.pop("methods", []), record.entries))
    return _public_section(sweep) | ({"methods": entries} if entries else {})


def _public_entry(written: Mapping[str, Any], entry: EntryRecord) -> dict[str, Any]:
    """Return an entry as it was written, with the defaults that it ran with, and without paths."""
    first, *others = [each.params for each in entry.configurations] or [{}]
    fixed = {key: it for key, it in first.items() if all(each.get(key) == it for each in others)}
    names = {"method": entry.method, "name": entry.name}
    parameters = fixed | dict(written)
    for key in parameters:
        # A relative path such as `runs/best` looks like a name, but it ran as an absolute one.
        # If only null ran, a path may have been pruned.
        ran = [each.get(key) for each in (first, *others)]
        if without_paths(ran) != ran or all(each is None for each in ran):
            parameters[key] = without_text(parameters[key], but=ran)
    return names | dict(without_paths(parameters)) | names


def _public_section(section: Mapping[str, Any], name: str = "") -> dict[str, Any]:
    """Return a sweep, or its section `name`, with variables for the data's paths."""
    dataset = re.sub(r"\W", "_", section.get("name") or section.get("format", "data")).upper()
    variables = {"path": dataset + "_TEST" * (name == "test_dataset"), "unlabelled": "UNLABELLED"}
    public: dict[str, Any] = {}
    for key, value in section.items():
        if key in PUBLIC_KEYS or value is None or _numbers_only(value):
            public[key] = value
        elif isinstance(value, dict):
            public[key] = _public_section(value, key)
        else:
            public[key] = f"${{{variables[key]}}}" if key in variables else WITHHELD
    return {key: value for key, value in public.items() if value is not None}


def _numbers_only(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_numbers_only, value.values()))
    if isinstance(value, list):
        return all(map(_numbers_only, value))
    return isinstance(value, int | float)
