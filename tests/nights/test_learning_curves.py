import json
import shutil
from pathlib import Path

import pytest

from tests.fitting import fill_plan, plan_of
from tests.nights.conftest import ENTRIES, SCANS
from writerid_bench.config.loading import load_sweep
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.errors import InputError
from writerid_bench.evaluation.learning_curves import learning_curves
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.workspace.workspace import Workspace


def grid(*shots):
    return {"protocol": {"shots": {"grid": shots}}}


def plan_at(workspace, scans, shots):
    dataset = SCANS | {"path": scans}
    return plan_of(workspace, dataset=dataset, protocol={"shots": shots}, methods=[ENTRIES["x"]])


@pytest.fixture(scope="module")
def points(template, tmp_path_factory):
    """The results of plain sweeps with 1, 3 and 10 shots, which a curve must find as its own."""
    workspace = Workspace(tmp_path_factory.mktemp("points"))
    for shots in (1, 3, 10):
        fill_plan(workspace, plan_at(workspace, template / "scans", shots))
    return workspace.root / "results"


@pytest.fixture
def workspace(lab, points):
    shutil.copytree(points, "writerid-runs/results", dirs_exist_ok=True)
    return Workspace(Path("writerid-runs"))


def names(workspace):
    return sorted(record.name for record in workspace.records())


def test_one_sweep_gives_a_curve_whose_points_can_be_compared(lab, workspace):
    lab.write("curve.yaml", **grid(10, 1, 3, 1))
    printed = lab.call("run", "curve.yaml")
    assert printed.count("Reading") == printed.count("Learning curve of curve") == 1
    assert "fewer than 10 samples to train on. The mean is 6.0" in printed
    assert "Another sweep" not in printed

    rows = json.loads(lab.call("results", "--format=json"))
    assert [(row["sweep"], row["entry"], row["shots"]) for row in rows] == [
        ("curve", "x", shots) for shots in (1, 3, 10) for _ in range(3)
    ]
    top1 = {n: sum(row["top1"] for row in rows if row["shots"] == n) / 3 for n in (1, 3, 10)}
    (curve,) = learning_curves(workspace)
    assert {it.shots: it.top1.mean for it in curve.points[:3]} == pytest.approx(top1)
    assert [it.control for it in curve.points] == [False] * 3 + [True] * 3

    found = json.loads(lab.call("compare", "x@10", "curve/x@1", "--format=json"))
    assert (found["a"]["shots"], found["b"]["shots"]) == (10, 1)
    assert found["difference"]["mean"] == pytest.approx(top1[10] - top1[1])
    assert "luck" not in found["verdict"]
    assert "curve@3/x" in lab.call("compare", "x", "x@1", status=2)
    assert "--set protocol.shots=1" in lab.call("data", "split", "curve.yaml", status=2)


def test_a_curve_is_edited_broken_and_retired_as_one_sweep(lab, workspace):
    lab.write("curve.yaml", **grid(1, 3))
    lab.call("run", "curve.yaml")
    lab.write("curve.yaml", **grid(3, 10))
    lab.call("run", "curve.yaml")
    assert names(workspace) == ["curve@10", "curve@3"]
    rows = json.loads(lab.call("results", "--all", "--format=json"))
    assert 1 in {row["shots"] for row in rows if not row["sweep"]}

    lab.write("curve.yaml", **grid(0))
    assert "{grid: [1, 5, 20]}" in lab.call("run", "curve.yaml", status=2)
    assert sorted(workspace.attempts()) == names(workspace)
    assert any(attempt.failed for attempt in workspace.attempts().values())
    lab.call("retire", "curve")
    assert names(workspace) == []


def test_two_curves_of_one_name_share_no_point(lab, workspace):
    lab.write("a/curve.yaml", **grid(3))
    lab.write("b/curve.yaml", **grid(1, 3))
    for file in ("a/curve.yaml", "b/curve.yaml", "b/curve.yaml"):
        lab.call("run", file)
    assert names(workspace) == ["curve-2@1", "curve-2@3", "curve@3"]
    assert [curve.sweep for curve in learning_curves(workspace)] == ["curve", "curve-2"]


def test_the_points_share_their_features(template, tmp_path):
    workspace = Workspace(tmp_path)
    plans = (plan_at(workspace, template / "scans", shots) for shots in (1, 3))
    few, more = (pending_work_of(plan, workspace).image_stages.keys() for plan in plans)
    assert few == more


@pytest.mark.parametrize("shots", [[1, 2], {"choice": [1]}, {"grid": []}, {"grid": [1.5]}, 0])
def test_other_forms_of_shots_are_refused(tmp_path, shots):
    (file := tmp_path / "s.yaml").write_text(
        json.dumps({"protocol": {"shots": shots}, "methods": [ENTRIES["x"]]})
    )
    with pytest.raises(InputError, match=r"line 1: protocol\.shots: should be a whole number"):
        load_sweep(file)


@pytest.mark.parametrize("data", [{"benchmark": "synthetic"}, {"protocol": {"shots": 2}}])
def test_the_resolved_sweep_loads_as_the_same_sweep(data):
    methods = [{"method": "style_svm", "C": {"loguniform": [1, 9]}}]
    keys = {"search": {"algorithm": "random"}, "test_conditions": ["photo", {"jpeg": 30}]}
    sweep = Sweep.model_validate({"name": "s", "methods": methods} | keys | data)
    again = Sweep.model_validate(json.loads(json.dumps(sweep.resolved())))
    assert (again.dataset, again.protocol) == (sweep.dataset, sweep.protocol)
    assert (again.test_warps, again.search) == (sweep.test_warps, sweep.search)
    assert again.methods[0].configurations(again.search) == sweep.methods[0].configurations(
        sweep.search
    )
