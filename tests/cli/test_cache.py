import pytest
from typer.testing import CliRunner

from tests.fitting import fill
from writerid_bench.cli.app import app
from writerid_bench.errors import InputError
from writerid_bench.evaluation.result_rows import result_rows
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.workspace.locks import driving
from writerid_bench.workspace.workspace import Workspace

KEY = "0" * 24
GRID = [{"method": "style_svm", "C": {"grid": [0.001, 0.002, 10]}}]


def cache(workspace, *options):
    words = ["cache", *options, "--workspace", str(workspace.root)]
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def files(workspace):
    return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()}


def test_it_shows_sizes_and_deletes_nothing(workspace):
    fill(workspace, folds=[0])
    (workspace.stages.folder).mkdir()
    (workspace.stages.folder / f"{KEY}.safetensors").write_bytes(bytes(2_500_000))
    before = files(workspace)
    assert "2.5 MB" in next(line for line in cache(workspace).splitlines() if "stages" in line)
    assert files(workspace) == before


def test_pruning_leaves_results_models_checkpoints_and_other_people_s_files(workspace):
    fill(workspace, methods=GRID)
    workspace.checkpoints.put(f"{KEY}-0", {"epochs": [1]})
    (workspace.images / f"{KEY}.pixels.bak").write_text("mine")
    decoded = {path for path in workspace.images.iterdir() if path.suffix != ".bak"}
    kept = {path: content for path, content in files(workspace).items() if path not in decoded}
    workspace.stages.put(KEY, {"counts": [1]})
    Workspace(workspace.servers / KEY).create()
    cache(workspace, "--prune")
    assert decoded
    assert files(workspace) == kept
    cache(workspace, "--prune-checkpoints")
    assert f"{KEY}-0" not in workspace.checkpoints


def test_pruning_models_keeps_the_winners_and_all_of_an_unfinished_entry(workspace):
    def kept_after_pruning(record):
        cache(workspace, "--prune-models")
        return [trial for trial in record.trials() if trial.key in workspace.fits]

    assert len(kept_after_pruning(fill(workspace, folds=[0], methods=GRID))) == 3
    record, before = fill(workspace, methods=GRID), result_rows(workspace)
    assert kept_after_pruning(record) == find_entry(workspace, "style_svm").recommended().trials
    assert result_rows(Workspace(workspace.root)) == before


def test_nothing_is_pruned_under_a_running_sweep(workspace):
    fill(workspace, folds=[])
    with driving(workspace), pytest.raises(InputError, match="is running"):
        cache(workspace, "--prune")
    assert list(workspace.images.iterdir())


def test_models_that_a_changed_sweep_no_longer_lists_go_only_on_their_own_request(workspace):
    earlier = fill(workspace, methods=[{"method": "style_svm", "C": 7}]).trials()
    latest = fill(workspace, folds=[0], methods=GRID).trials()
    cache(workspace, "--prune", "--prune-models")
    assert all(trial.key in workspace.fits for trial in earlier)
    cache(workspace, "--prune-unlisted")
    assert not any(trial.key in workspace.fits for trial in earlier)
    assert sum(trial.key in workspace.fits for trial in latest) == 3
