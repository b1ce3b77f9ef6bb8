import shutil

from tests.tracking.mirrors import client_of, runs, update
from writerid_bench.evaluation.metrics import accuracy, further_scores
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.tracking.client import connected
from writerid_bench.tracking.sync import SweepSync
from writerid_bench.workspace.locks import driving
from writerid_bench.workspace.records import Pruned
from writerid_bench.workspace.workspace import Workspace


def changed(model, **fields):
    return model.model_copy(update=fields)


def test_the_control_is_on_the_sweep_and_further_scores_on_its_children(workspace, record):
    update(record, workspace)
    found, board = runs(workspace), Scoreboard(record, workspace)
    assert set(found) == {"small", "style_svm", "style_svm C=0.01", "style_svm C=10"}
    control = board.of_entry(record.control, 0).results
    assert found["small"].data.metrics == {"control/top1": accuracy(control).top1}
    files = client_of(workspace).list_artifacts(found["small"].info.run_id, "results")
    assert {file.path for file in files} == {f"results/{each.path.name}" for each in control}
    further = further_scores(board.of_entry(record.entries[0], 0).results)
    assert {name: found["style_svm"].data.metrics[f"test/{name}"] for name in further} == further


def test_a_configuration_that_adaptive_search_took_in_one_fold_is_finished(workspace, record):
    (entry,) = record.entries
    first, second = entry.configurations
    pruned = tuple(Pruned(label=second.label, fold=n, curve={1: 0.1}, seconds=1) for n in (1, 2))
    kept = [first, changed(second, trials=second.trials[:1])]
    entry = changed(entry, adaptive=True, configurations=kept, pruned=pruned)
    update(changed(record, entries=[entry]), workspace, "KILLED")
    found = runs(workspace)
    assert {run.info.status for run in found.values()} == {"FINISHED"}
    assert {name[-6:] for name in found["style_svm C=10"].data.metrics} == {"fold_0"}
    assert found["style_svm"].data.tags["writerid.pruned"] == "2"
    assert "test/top1" in found["style_svm"].data.metrics


def test_a_workspace_with_fewer_results_takes_none_away(workspace, record, tmp_path):
    update(record, workspace)
    before = {name: run.to_dictionary() for name, run in runs(workspace).items()}
    other = Workspace(shutil.copytree(workspace.root / "results", tmp_path / "b/results").parent)
    for folds in ({2}, {0, 1}):
        for trial in (each for each in record.trials() if each.fold in folds):
            other.result_path(trial.results[0]).unlink()
        update(record, Workspace(other.root), "KILLED", client_of(workspace).tracking_uri)
        assert {name: run.to_dictionary() for name, run in runs(workspace).items()} == before


def test_another_sweep_is_closed_only_once_its_driver_is_surely_dead(workspace, record, tmp_path):
    unfinished = changed(record.entries[0], searching=(0, 1, 2), configurations=[])
    board = Scoreboard(changed(record, name="other", entries=[unfinished]), workspace)
    with driving(workspace) as driver:
        with connected(None, workspace) as client:
            SweepSync(client, board, driver, "RUNNING").run()
        update(record, workspace)
        copy = Workspace(shutil.copytree(workspace.root, tmp_path / "copy"))
        update(record, copy, uri=client_of(workspace).tracking_uri)
        assert runs(workspace)["other"].info.status == "RUNNING"
    update(record, workspace)
    assert runs(workspace)["other"].info.status == "KILLED"
