"""The saved views that links open: which runs MLflow's table shows, in what order and columns.

MLflow's UI keeps a saved view as JSON in a tag of the experiment, and lists it under "Views".
"""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.imaging.conditions import warps_among
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.tracking import tags
from writerid_bench.tracking.client import Client
from writerid_bench.tracking.runs import SHOTS, configuration_name, flattened
from writerid_bench.workspace.records import EntryRecord, SweepRecord

VIEW = "mlflow.sharedViewState."
SCORES = ("val/top1", "test/top1", "test/top5")
FURTHER_SCORES = ("test/map", "test/top1/standard")
"""MLflow leaves out a column that no run has."""
MOST_FOLDS, MOST_PARAMETERS = 5, 20
CHARACTER_WIDTH, PADDING, WIDEST_COLUMN, COLOUR_DOT = 8, 45, 560, 25
"""In pixels. The dot stands before a run's name."""

RECOMMENDED = f"tags.`{tags.RECOMMENDED}`"

Table = dict[str, Any]
"""The state of MLflow's table of runs."""
View = tuple[str, Table]
"""A view's name and its table."""


def views_of(board: Scoreboard, winners: dict[str, list[str]]) -> dict[str, View]:
    """Return a sweep's views by key. `winners` has the ids of each entry's winners' runs."""
    record = board.record
    in_sweep = f"tags.`{tags.IDENTITY}` LIKE '{tags.sweep_identity(record.name)}%'"
    views = {tags.view_key(record.name): (record.name, _table(board, record.entries, in_sweep))}
    for entry in record.entries:
        name, key = f"{record.name}/{entry.name}", tags.entry_key(record.name, entry.name)
        table = _table(board, [entry], f"tags.`{tags.ENTRIES}` LIKE '%{key}%'")
        views[tags.view_key(record.name, entry.name)] = name, table
        if ids := ", ".join(f"'{each}'" for each in winners[entry.name]):
            table = table | {"searchFilter": f"attributes.run_id IN ({ids})"}
        charts = {"runsHiddenMode": "SHOW_ALL", "chartsSearchFilter": _charts(board, entry)}
        views[tags.view_key(record.name, entry.name, "winners")] = (
            f"{name}: winners",
            table | charts,
        )
    if record.curve:
        key = tags.curve_key(record.curve)
        views[key] = f"{record.curve}: learning curve", _curve_table(record, key)
    return views


def write_views(
    client: Client, experiment: str, sweep: str, views: dict[str, View], created: int = 0
) -> None:
    """Make these the sweep's only views in an experiment. `created` is in milliseconds."""
    stored = client.experiment_tags(experiment)
    # MLflow lists the newest first.
    wanted = {
        VIEW + key: json.dumps(
            {"name": name, "createdAt": created - at, "state": json.dumps(state)}
        )
        for at, (key, (name, state)) in enumerate(views.items())
    }
    # The sweep's own view comes last, since `has_views` takes it for them all.
    for key, value in reversed(wanted.items()):
        if stored.get(key) != value:
            client.set_experiment_tag(experiment, key, value)
    for key in stored.keys() - wanted.keys():
        if key.startswith(VIEW + tags.view_key(sweep)):
            client.delete_experiment_tag(experiment, key)


def has_views(client: Client, experiment: str, sweep: str) -> bool:
    """Return whether an experiment has a sweep's views."""
    return VIEW + tags.view_key(sweep) in client.experiment_tags(experiment)


def clean_warp(record: SweepRecord) -> int:
    """Return the index of the test warp that views show, which is the sweep's weakest."""
    return record.test_warps.index(warps_among(record.test_warps)[0])


def default_table() -> Table:
    """Return a table for any experiment: the current configurations of its sweeps, as scanned."""
    conditions = _conditions("configuration", NO_WARP)
    widths = _score_widths([*SCORES, *FURTHER_SCORES]) | {RECOMMENDED: _width([tags.RECOMMENDED])}
    return _state(conditions, widths, WIDEST_COLUMN // 2)


def _table(board: Scoreboard, entries: Sequence[EntryRecord], among: str) -> Table:
    """Return a table of the entries' configurations, which the condition `among` finds."""
    warp = board.record.test_warps[clean_warp(board.record)]
    names = [configuration_name(e, each, warp) for e in entries for each in e.configurations]
    widths = _score_widths(_scores(board, entries)) | {RECOMMENDED: _width([tags.RECOMMENDED])}
    widths |= {f"params.`{name}`": _width([name, *shown]) for name, shown in _swept(entries)}
    widths[f"tags.`{tags.WON}`"] = _width([tags.WON])
    return _state([*_conditions("configuration", warp), among], widths, _width(names))


def _curve_table(record: SweepRecord, key: str) -> Table:
    """Return a table of the entries at every point of a learning curve, most shots first."""
    conditions = _conditions("entry", record.test_warps[clean_warp(record)])
    return _state(
        [*conditions, f"tags.`{tags.CURVE_KEY}` = '{key}'"],
        _score_widths([SHOTS, *SCORES, *FURTHER_SCORES]),
        _width([entry.name for entry in record.entries]),
    )


def _conditions(kind: str, warp: Warp) -> list[str]:
    return [
        f"tags.`{tags.KIND}` = '{kind}'",
        f"tags.`{tags.TEST_WARP}` = '{warp}'",
        # Runs of version 0.1.0 have no tag that says so.
        "params.`test_condition.name` IS NULL",
        f"tags.`{tags.SUPERSEDED}` IS NULL",
    ]


def _state(conditions: Iterable[str], widths: dict[str, int], name_width: int) -> Table:
    """Return a table with the columns in `widths`, sorted by the first, with the highest on top."""
    order = {"attributes.`Run Name`": COLOUR_DOT + name_width, **widths}
    return {
        "searchFilter": " AND ".join(conditions),
        "orderByKey": next(iter(widths)),
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": list(order),
        "columnWidths": order,
    }


def _score_widths(names: Iterable[str]) -> dict[str, int]:
    return {f"metrics.`{name}`": _width([name]) for name in names}


def _scores(board: Scoreboard, entries: Iterable[EntryRecord]) -> list[str]:
    """Return the metrics to show, of which the first sorts. Unfinished runs have only folds'."""
    warp = clean_warp(board.record)
    scored = [board.of_configuration(c, warp) for entry in entries for c in entry.configurations]
    folds = sorted({fold for each in scored if not each.complete for fold in each.folds})
    by_fold = [f"{name}/fold_{fold}" for fold in folds[:MOST_FOLDS] for name in SCORES]
    if by_fold and not any(each.complete for each in scored):
        return by_fold
    return [*SCORES, *FURTHER_SCORES, *by_fold]


def _swept(entries: Iterable[EntryRecord]) -> list[tuple[str, set[str]]]:
    """Return the parameters that vary within an entry, each with its values."""
    swept: dict[str, set[str]] = {}
    for entry in entries:
        rows = [flattened(each.params) for each in entry.configurations]
        for name in dict.fromkeys(name for row in rows for name in row):
            if len(values := {row.get(name, "") for row in rows}) > 1:
                swept.setdefault(name, set()).update(values)
    return list(swept.items())[:MOST_PARAMETERS]


def _charts(board: Scoreboard, entry: EntryRecord) -> str:
    """Return the search that leaves the training curves, or else the top-1 scores."""
    results = board.of_entry(entry, clean_warp(board.record)).results
    return "epoch/" if any(result.info.curves for result in results) else "/top1(/by_length)?$"


def _width(texts: Collection[str]) -> int:
    return min(WIDEST_COLUMN, PADDING + CHARACTER_WIDTH * max([7, *map(len, texts)]))
