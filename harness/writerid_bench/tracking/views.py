"""The saved views that links open: which runs MLflow's table shows, in what order and columns.

MLflow's UI keeps a saved view as JSON in a tag of the experiment, and lists it under "Views".
"""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.imaging.conditions import conditions_among, warps_among
from writerid_bench.tracking import tags
from writerid_bench.tracking.client import Client
from writerid_bench.tracking.runs import configuration_name, flattened
from writerid_bench.workspace.records import EntryRecord, SweepRecord

VIEW = "mlflow.sharedViewState."
SCORES = ("val/top1", "test/top1", "test/top5")
FURTHER_SCORES = ("test/map", "test/top1/standard")
"""MLflow leaves out a column that no run has."""
MOST_FOLDS, MOST_PARAMETERS = 5, 20
CHARACTER_WIDTH, PADDING, WIDEST_COLUMN = 8, 45, 560
"""In pixels."""

View = tuple[str, dict[str, Any]]
"""A view's name, and the state of MLflow's table."""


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


def _table(board: Scoreboard, entries: Sequence[EntryRecord], among: str) -> dict[str, Any]:
    record = board.record
    warp = record.test_warps[clean_warp(record)]
    conditions = [f"tags.`{tags.KIND}` = 'configuration'", f"tags.`{tags.TEST_WARP}` = '{warp}'"]
    if conditions_among(record.test_warps):
        conditions.append(f"tags.`{tags.CONDITION}` = 'none'")
    conditions += [f"tags.`{tags.SUPERSEDED}` IS NULL", among]

    names = [configuration_name(e, each, warp) for e in entries for each in e.configurations]
    scores = _scores(board, entries)
    widths = {f"metrics.`{name}`": _width([name]) for name in scores}
    widths[f"tags.`{tags.RECOMMENDED}`"] = _width([tags.RECOMMENDED])
    widths |= {f"params.`{name}`": _width([name, *shown]) for name, shown in _swept(entries)}
    widths[f"tags.`{tags.WON}`"] = _width([tags.WON])
    order = {"attributes.`Run Name`": _width(names), **widths}
    return {
        "searchFilter": " AND ".join(conditions),
        "orderByKey": f"metrics.`{scores[0]}`",
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": list(order),
        "columnWidths": order,
    }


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
    return "epoch/" if any(result.info.curves for result in results) else "top1$"


def _width(texts: Collection[str]) -> int:
    return min(WIDEST_COLUMN, PADDING + CHARACTER_WIDTH * max(map(len, texts), default=20))
