"""Mirroring in the test's own process, and reading back with MLflow's own client."""

from mlflow import MlflowClient

from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.tracking.address import Address
from writerid_bench.tracking.connecting import connect
from writerid_bench.tracking.mirror import Mirror
from writerid_bench.tracking.sqlite import embedded_store
from writerid_bench.tracking.watch import Watch
from writerid_bench.workspace.locks import driving


def update(record, workspace, status="FINISHED", uri=None):
    store = connect(uri and Address.parse(uri), workspace, Watch())
    with driving(workspace) as driver:
        Mirror(store, Scoreboard(record, workspace), driver, status).update()


def client_of(workspace):
    return MlflowClient(embedded_store(workspace).name)


def answers(workspace):
    """All that a leaderboard asks of each sweep."""
    found = {}
    for record in workspace.records():
        board = Scoreboard(record, workspace)
        ranks = {key: result.ranks.tolist() for key, result in board.results.items()}
        winners = [board.winners(entry) for entry in (*record.entries, record.control)]
        found[record.name] = record, ranks, winners, board.failures
    return found


def runs(workspace):
    client = client_of(workspace)
    found = client.search_runs([each.experiment_id for each in client.search_experiments()])
    by_name = {run.info.run_name: run for run in found}
    assert len(by_name) == len(found)
    return by_name
