import os
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.fitting import fill, plan_of
from writerid_bench.data.dataset import load_dataset
from writerid_bench.evaluation.result_rows import result_rows
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.trials import keys
from writerid_bench.workspace.results import INFO
from writerid_bench.workspace.workspace import Workspace


def test_a_truncated_result_or_model_counts_as_missing(workspace):
    trial = fill(workspace).trials()[1]
    os.truncate(workspace.result_path(trial.results[0]), 200)
    os.truncate(next(workspace.fits.folder.glob(f"{trial.key}*")), 200)
    reopened = Workspace(workspace.root)
    assert [job.trial.key for job in pending_work_of(plan_of(reopened), reopened).trials] == [
        trial.key
    ]
    assert reopened.fits.get(trial.key) is None


def test_results_from_earlier_code_stay_readable_and_are_marked(workspace, monkeypatch):
    fill(workspace, folds=[0])
    (before,) = result_rows(workspace)
    monkeypatch.setattr(keys, "code_key", lambda *roots, without=None: "edited")
    assert before["current_code"]
    assert result_rows(workspace) == [before | {"current_code": False}]


@pytest.mark.parametrize(("small", "clean"), [(1000, False), (1, True)])
def test_a_stored_fit_waits_for_clean_features_only_if_its_validation_is_large(
    workspace, monkeypatch, small, clean
):
    fill(workspace, folds=[0])
    monkeypatch.setattr("writerid_bench.planning.pending_work.SMALL_VALIDATION", small)
    plan = plan_of(workspace, [0], test_warp=[{"alpha": 30, "sigma": 5}])
    (job,) = pending_work_of(plan, workspace).trials
    assert (job.fitted, len(job.described)) == (True, 1 + clean)


def test_other_length_bins_score_again_without_fitting(workspace, monkeypatch):
    def as_lines(*arguments, **options):
        return replace(load_dataset(*arguments, **options), holds_words=False)

    fill(workspace, folds=[0])
    monkeypatch.setattr("writerid_bench.protocols.benchmark.load_dataset", as_lines)
    pending = pending_work_of(plan_of(workspace, [0]), workspace).trials
    assert [job.fitted for job in pending] == [True, True]
    fill(workspace, folds=[0])
    assert "0-9" in result_rows(workspace)[0]["by_length"]


def test_results_that_no_record_lists_are_shown_on_request(workspace):
    for C in (1, 2):
        fill(workspace, folds=[0], methods=[{"method": "style_svm", "C": C}])
    rows = result_rows(workspace, everything=True)
    assert [(row["params"]["C"], row["sweep"]) for row in rows] == [(2, "small"), (1, None)]
    assert result_rows(workspace) == rows[:1]


@pytest.mark.parametrize("name", ["../../up", "a/b", ".hidden", "خط", "x" * 200])
def test_any_sweep_name_has_its_own_record_inside_the_workspace(workspace, name):
    fill(workspace, folds=[], name=name)
    assert workspace.record_path(name).parent == workspace.root / "sweeps"
    assert [record.name for record in workspace.records()] == [name]


@pytest.mark.parametrize("metadata", [{}, {INFO: "{"}, {INFO: '{"format": 1}'}])
def test_a_parquet_file_that_is_no_result_counts_as_missing(workspace, metadata):
    (path := workspace.result_path("0" * 24)).parent.mkdir(parents=True)
    pq.write_table(pa.table({"rank": [1]}, metadata=metadata), path)
    assert workspace.all_results() == {}


def test_git_ignores_a_workspace_unless_its_folder_has_other_uses(tmp_path):
    (tmp_path / "empty").mkdir()
    folders = [tmp_path / "new", tmp_path / "empty", tmp_path]
    for folder in folders:
        Workspace(folder).create()
    assert [(folder / ".gitignore").exists() for folder in folders] == [True, True, False]
