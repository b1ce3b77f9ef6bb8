import pytest

from tests.tracking.mirrors import answers, client_of, runs, update
from writerid_bench.errors import InputError
from writerid_bench.tracking.download import download_workspace
from writerid_bench.tracking.sqlite_store import embedded_experiments
from writerid_bench.tracking.sync import attach_files
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.workspace import Workspace


def download(workspace, tmp_path):
    copy = Workspace(tmp_path / "copy")
    return download_workspace(client_of(workspace).tracking_uri, copy), copy


def test_a_download_gives_the_same_answers_and_follows_a_recovery(workspace, record, tmp_path):
    trial = record.trials()[0]
    result = workspace.result_path(trial.results[0])
    aside = result.rename(tmp_path / "aside")
    Failure(traceback="Traceback\nOSError: gone").write(workspace.failure_path(trial.key))
    update(record, workspace)
    experiments, copy = download(workspace, tmp_path)
    assert experiments == embedded_experiments(workspace, [record]) == {"small": "1"}
    assert answers(copy) == answers(workspace)
    assert list(answers(copy)["small"][3]) == [trial.key]

    written = {path: path.stat().st_mtime_ns for path in copy.root.glob("results/*")}
    aside.rename(result)
    update(record, workspace)
    assert answers(download(workspace, tmp_path)[1]) == answers(workspace)
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_a_deleted_configuration_still_counts_but_a_deleted_sweep_does_not(
    workspace, record, tmp_path
):
    update(record, workspace)
    client_of(workspace).delete_run(runs(workspace)["style_svm C=10"].info.run_id)
    assert answers(download(workspace, tmp_path)[1]) == answers(workspace)
    client_of(workspace).delete_run(runs(workspace)["small"].info.run_id)
    assert download(workspace, tmp_path)[0] == {}


def test_a_sweep_that_ran_on_two_benchmarks_comes_from_the_last(workspace, record, tmp_path):
    benchmark = record.benchmark.model_copy(update={"name": "other"})
    other = record.model_copy(update={"benchmark": benchmark})
    for each in (record, other, record):
        update(each, workspace)
        assert download(workspace, tmp_path)[1].records() == [each]


def test_a_record_cannot_name_a_path(workspace, record, tmp_path):
    update(record, workspace)
    (stored,) = workspace.root.glob("mlflow-artifacts/**/record.json")
    stored.write_text(stored.read_text().replace(record.trials()[0].key, "../../outside"))
    with pytest.raises(InputError, match=r"'small'.*damaged"):
        download(workspace, tmp_path)


def test_a_store_that_is_not_there_is_not_created(tmp_path):
    with pytest.raises(InputError, match="no MLflow store"):
        download_workspace(f"sqlite:///{tmp_path}/typo.db", Workspace(tmp_path / "copy"))
    assert not list(tmp_path.iterdir())


def test_files_are_attached_to_the_entry(workspace, record):
    report = {"index.html": b"page"}
    with pytest.raises(InputError, match="no run for small/style_svm"):
        attach_files(report, "report", record, record.entries[0], workspace)
    update(record, workspace)
    attach_files(report, "report", record, record.entries[0], workspace)
    files = client_of(workspace).list_artifacts(runs(workspace)["style_svm"].info.run_id, "report")
    assert [file.path for file in files] == ["report/index.html"]
