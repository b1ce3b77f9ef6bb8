"""Test conditions from a sweep file to `results`, the Python API and the report."""

from statistics import fmean

import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from tests.fitting import fill, plan_of
from writerid_bench import load_results
from writerid_bench.cli.app import app
from writerid_bench.evaluation.result_rows import result_rows
from writerid_bench.imaging.captures import STANDARD_CAPTURES
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.reports.figures import conditions, confusions, warps
from writerid_bench.reports.figures.report import best_entry
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.workspace.workspace import Workspace

CONDITIONS = ["standard", {"blur": 6}]
NAMES = [None, *STANDARD_CAPTURES, "blur=6"]


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    fill(workspace := Workspace(tmp_path_factory.mktemp("tested")), [0], test_conditions=CONDITIONS)
    return workspace


def test_conditions_added_to_a_finished_sweep_need_no_fit_and_change_no_result(workspace):
    fill(workspace, [0])
    (before,) = result_rows(workspace)
    assert (before["condition"], before["capture"]) == (None, None)
    plan = plan_of(workspace, [0], test_conditions=["photo", {"blur": 0}])
    (job,) = pending_work_of(plan, workspace).trials
    assert (job.fitted, list(map(str, job.warps))) == (True, ["photo"])
    fill(workspace, [0], test_conditions="photo")
    assert result_rows(workspace)[0] == before


def test_a_result_names_its_condition_and_has_no_warp(tested):
    rows = result_rows(tested)
    assert [row["condition"] for row in rows] == NAMES
    assert all(row["test_warp"] == {"alpha": 0, "sigma": None} for row in rows)
    assert len({row["id"] for row in rows}) == len(rows)
    assert len({row["val_top1"] for row in rows}) == 1
    assert rows[-1]["top1"] < rows[0]["top1"] - 0.1
    table = CliRunner().invoke(app, ["results", "--workspace", str(tested.root)]).stdout
    assert all(name in table for name in ("condition", *NAMES[1:]))


def test_python_gets_a_column_for_each_setting(tested):
    results = load_results(tested.root)
    assert results.condition.isna().tolist() == [name is None for name in NAMES]
    assert results[results["capture.blur"] == 6].condition.tolist() == ["blur=6"]


def test_the_report_draws_conditions_apart_from_warps(tested, monkeypatch):
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.append(figure))
    data = ReportData(best_entry(tested))
    assert [each.handwriting for each in conditions.under_conditions(data)] == [False, True]
    top1 = [100 * row["top1"] for row in result_rows(tested)]
    bars = [bar.get_width() for bar in drawn[0].axes[0].patches]
    assert bars == pytest.approx([*top1, fmean(top1[1:-1])])
    assert "no warps" in next(warps.warped_samples(data)).caption
    list(confusions.match_curve(data))
    assert len(drawn[-1].axes[0].lines) == len(["clean", "control", "chance"])
