"""A night on which a sweep did not run, or ran badly, fails the gate."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from writerid_bench import InputError, run_sweep
from writerid_bench.runner import Runner
from writerid_bench.tracking.client import Client
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.workspace import Workspace


@pytest.fixture(params=["workspace", "server"])
def where(request, lab):
    """The options of `run`, and those of a gate that on a server has no other source."""
    if request.param == "workspace":
        return [], []
    uri = ["--tracking-uri", lab.new_server()]
    return uri, [*uri, "--workspace", "elsewhere"]


def own():
    return Workspace(Path("writerid-runs"))


@pytest.mark.parametrize("named", ["sweeps", "sweeps/a.yaml"])
def test_a_moved_dataset_fails_the_gate_until_it_is_back(lab, where, named):
    run, gate = where
    lab.write("sweeps/a.yaml", name="mine")
    lab.call("run", named, *run)
    assert "A run last confirmed" in lab.gate(*gate)

    Path("sweeps/scans").rename("away")
    assert "no folder" in lab.call("run", named, *run, status=2)
    shown = lab.gate(*gate, status=1)
    assert ("mine" in shown, "No score has moved" in shown) == (True, False)
    assert "The last run of this sweep failed" in lab.published()
    assert "secret" not in lab.published()

    Path("away").rename("sweeps/scans")
    lab.call("run", named, *run)
    lab.gate(*gate)


def test_a_mistyped_file_in_a_folder_stops_no_other(lab):
    lab.write("sweeps/a.yaml", name="first", protocl={})
    lab.write("sweeps/b.yaml", protocol={"folds": 9})
    lab.write("sweeps/c.yaml")
    Path("sweeps/d.yaml").write_text("methods: [")
    assert "3 trials cached" in lab.call("run", "sweeps", "--dry-run", status=2)
    assert not own().attempts()
    listed = lab.call("run", "sweeps", status=1).partition("Skipped for")[2]
    assert all(f"{name}.yaml" in listed for name in "abd")
    assert lab.ranked() == ["c/x"]
    assert {name for name, it in own().attempts().items() if it.failed} == {"first", "b", "d"}
    lab.gate(status=1)

    lab.write("sweeps/a.yaml", name="renamed")
    lab.write("sweeps/b.yaml")
    Path("sweeps/d.yaml").unlink()
    lab.call("run", "sweeps")
    lab.gate()


def test_a_mistyped_file_that_is_named_stops_all_before_any_work(lab):
    lab.write("a.yaml")
    lab.write("b.yaml", protocl={})
    lab.call("run", "a.yaml", "b.yaml", status=2)
    assert not own().records()
    lab.gate(status=1)
    lab.call("run", "b.yaml", "--workspace", "new", status=2)
    assert not Path("new").exists()


def test_a_deleted_file_fails_until_its_sweep_is_retired(lab, where):
    run, gate = where
    lab.write("sweeps/a.yaml")
    lab.write("sweeps/b.yaml", "y")
    lab.call("run", "sweeps", *run)
    lab.gate(*gate)
    Path("sweeps/b.yaml").rename("b.yaml")
    assert "retire b" in lab.call("run", "sweeps", *run)
    assert "has left the folder" in lab.gate(*gate, status=1)

    results = own().all_results().keys()
    assert "\n  a\n  b" in lab.call("retire", "c", *gate, status=2)
    lab.call("retire", "sweeps/b.yaml", *gate)
    lab.call("run", "sweeps", *run)
    lab.gate(*gate)
    assert (lab.ranked(*gate), own().all_results().keys()) == (["a/x"], results)

    Path("b.yaml").rename("sweeps/b.yaml")
    lab.call("run", "sweeps", *run)
    assert lab.ranked(*gate) == ["a/x", "b/y"]


def test_a_folder_of_sweeps_that_has_gone_fails_them_all(lab):
    lab.write("sweeps/a.yaml")
    lab.call("run", "sweeps")
    shutil.rmtree("sweeps")
    lab.call("run", "sweeps", status=2)
    lab.gate(status=1)
    assert list(own().attempts()) == ["a"]


def test_deleting_its_record_still_retires_a_sweep(lab):
    lab.write("sweeps/a.yaml")
    lab.write("sweeps/b.yaml")
    lab.call("run", "sweeps")
    Path("sweeps/b.yaml").unlink()
    own().record_path("b").unlink()
    lab.call("run", "sweeps")
    lab.gate()


def test_an_interrupted_run_fails_the_gate(lab, where, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    run, gate = where
    lab.write("a.yaml")
    lab.call("run", "a.yaml", *run)
    monkeypatch.setattr(Runner, "_plan", interrupt)
    lab.call("run", "a.yaml", *run, status=130)
    assert "interrupted" in lab.gate(*gate, status=1)


def test_failed_writes_to_mlflow_fail_the_gate_but_not_the_run(lab, where, monkeypatch):
    def refuse(*arguments):
        raise OSError("no room for artifacts")

    run, _ = where
    lab.write("a.yaml")
    lab.call("run", "a.yaml", *run)
    lab.write("a.yaml", "xy")
    with monkeypatch.context() as patch:
        patch.setattr(Client, "upload", refuse)
        assert "MLflow is behind" in lab.call("run", "a.yaml", *run)
    assert "could not be written to MLflow" in lab.gate(*run, status=1)
    lab.call("run", "a.yaml", *run)
    lab.gate(*run)


def test_a_first_night_that_never_reaches_the_server_fails_the_gate(lab, monkeypatch):
    uri = ["--tracking-uri", lab.new_server()]
    lab.write("a.yaml")
    with monkeypatch.context() as patch:
        patch.setattr(Client, "create_run", Mock(side_effect=OSError("read-only")))
        lab.call("run", "a.yaml", *uri)
    assert "could not be written to MLflow" in lab.gate(*uri, status=1)
    assert "The last run of this sweep failed" in lab.published()


def test_some_folds_are_no_failure_and_hide_none(lab):
    lab.write("a.yaml")
    lab.call("run", "a.yaml")
    trial = own().records()[0].trials()[1]
    own().result_path(trial.results[0]).unlink()
    assert "results lost" in lab.gate(status=1)

    lab.call("run", "a.yaml", "--folds", "0")
    lab.gate()
    Failure(traceback="ValueError: secret").write(own().failure_path(trial.key))
    lab.call("run", "a.yaml", "--folds", "0")
    assert "trials failed" in lab.gate(status=1)
    assert "secret" not in lab.published()


def test_a_workspace_without_attempts_carries_on_and_learns_of_a_failure(lab):
    lab.write("sweeps/a.yaml", name="mine")
    lab.call("run", "sweeps")
    shutil.rmtree("writerid-runs/attempts")
    lab.gate()
    Path("sweeps/scans").rename("away")
    with pytest.raises(InputError, match="no folder"):
        run_sweep("sweeps/a.yaml")
    assert "mine" in lab.gate(status=1)
    Path("away").rename("sweeps/scans")
    assert set(run_sweep("sweeps/a.yaml").sweep) == {"mine"}
    lab.gate()


def test_a_bad_tracking_uri_is_a_failed_attempt(lab):
    lab.write("a.yaml")
    lab.call("run", "a.yaml")
    assert "unsupported" in lab.call("run", "a.yaml", "--tracking-uri", "./mlruns", status=2)
    lab.gate(status=1)


def test_a_dataset_that_holds_the_workspace_fails_only_its_own_sweep(lab):
    lab.write("sweeps/a.yaml")
    lab.write("sweeps/b.yaml")
    lab.call("run", "sweeps")
    lab.write("sweeps/a.yaml", dataset={"format": "folder", "path": ".."})
    assert "--workspace" in lab.call("run", "sweeps", status=1)
    assert [name for name, it in own().attempts().items() if it.failed] == ["a"]
    lab.gate(status=1)
