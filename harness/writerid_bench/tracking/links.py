"""Browser addresses in MLflow's UI. This module does not import MLflow."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from writerid_bench.tracking.address import Address
from writerid_bench.tracking.tags import ENTRIES, entry_key
from writerid_bench.workspace.records import SweepRecord
from writerid_bench.workspace.workspace import Workspace

DEFAULT_SITE = "http://127.0.0.1:5000"
"""Where `writerid-bench ui` serves, and `mlflow server` too."""


def entry_link(experiment: str, sweep: str, entry: str, uri: str | None = None) -> str:
    """The table of an entry's runs and its configurations', on the server `uri` or under `ui`.

    `experiment` is an id from `download_workspace` or `embedded_experiments`.
    """
    address = Address.parse(uri) if uri else None
    site = address.public if address and address.is_server else DEFAULT_SITE
    search = f"tags.`{ENTRIES}` LIKE '%{entry_key(sweep, entry)}%'"
    return table_link(site, experiment, searchFilter=search)


def table_link(site: str, experiment: str, **options: str) -> str:
    query = urlencode({"workflowType": "machine_learning", **options}, quote_via=quote)
    return f"{site}/#/experiments/{quote(experiment, safe='')}/runs?{query}"


def embedded_database(workspace: Workspace) -> Path:
    return workspace.root / "mlflow.db"


def embedded_experiments(workspace: Workspace, records: Iterable[SweepRecord]) -> dict[str, str]:
    """The experiment's id by sweep name, for those that have one in the workspace's own store."""
    uri, ids = f"{embedded_database(workspace).as_uri()}?mode=ro", {}
    query = "SELECT name, experiment_id FROM experiments WHERE lifecycle_stage = 'active'"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        ids = dict(connection.execute(query))
    return {r.name: str(ids[r.benchmark.name]) for r in records if r.benchmark.name in ids}
