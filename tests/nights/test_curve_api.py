"""A learning curve through the Python API."""

from tests.fitting import fill_plan
from tests.nights.test_learning_curves import grid, plan_at
from writerid_bench import run_sweep
from writerid_bench.workspace.workspace import Workspace


def test_run_sweep_returns_every_point_of_a_curve(lab, template, tmp_path):
    workspace = Workspace(tmp_path / "curve-runs")
    for shots in (1, 3):
        fill_plan(workspace, plan_at(workspace, template / "scans", shots))
    for record in workspace.records():
        workspace.record_path(record.name).unlink()
    lab.write("curve.yaml", **grid(1, 3))
    assert list(run_sweep("curve.yaml", workspace.root, quiet=True).shots) == [1] * 3 + [3] * 3
