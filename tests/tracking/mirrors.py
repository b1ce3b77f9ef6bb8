"""Syncing in the test's own process, and reading back with MLflow's own client."""

import json
import re
from urllib.parse import parse_qsl

from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.client import Client, connected
from writerid_bench.tracking.sync import SweepSync
from writerid_bench.workspace.locks import driving


def update(record, workspace, status="FINISHED", uri=None):
    with driving(workspace) as driver, Client(uri and Address.parse(uri), workspace) as client:
        SweepSync(client, Scoreboard(record, workspace), driver, status).run()


def client_of(workspace):
    """Opens the workspace's store as a command does, so it is created, or follows a move."""
    with connected(None, workspace) as client:
        client.connect()
    # A new process would not remember where a run's artifacts lay before a move.
    _artifact_repos_cache.clear()
    return MlflowClient(client.address.uri)


def answers(workspace):
    """All that a leaderboard asks of each sweep."""
    found = {}
    for record in workspace.records():
        board = Scoreboard(record, workspace)
        ranks = {key: result.ranks.tolist() for key, result in board.results.items()}
        winners = [board.winners(entry) for entry in (*record.entries, record.control)]
        found[record.name] = record, ranks, winners, board.failures
    return found


def experiments(client):
    return {each.experiment_id: each.name for each in client.search_experiments()}


def view_at(workspace, link):
    """The saved view that a link opens, and the runs that MLflow finds for it."""
    client, query = client_of(workspace), dict(parse_qsl(link.partition("?")[2]))
    ids = re.findall(r"#/experiments/(\d+)", link) or json.loads(query["experiments"])
    saved = client.get_experiment(ids[0]).tags[
        f"mlflow.sharedViewState.{query['viewStateShareKey']}"
    ]
    table = json.loads(json.loads(saved)["state"])
    order = f"{table['orderByKey']} {'ASC' if table['orderByAsc'] else 'DESC'}"
    return table, client.search_runs(ids, table["searchFilter"], order_by=[order])


def runs(workspace):
    client = client_of(workspace)
    found = client.search_runs(list(experiments(client)))
    by_name = {run.info.run_name: run for run in found}
    assert len(by_name) == len(found)
    return by_name
