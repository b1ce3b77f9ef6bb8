"""A learning curve across two datasets, with several seeds, in the commands that read results."""

import pytest

from tests.reports.made_up import MadeUp
from tests.reports.sites import Site, printed
from writerid_bench.errors import InputError
from writerid_bench.workspace.workspace import Workspace


def write_curve(workspace, scores):
    for shots, test in scores.items():
        protocol = {"shots": shots, "test_dataset": {"format": "ahawp"}}
        facts = {"dataset": "iam-words to ahawp", "settings": {"protocol": protocol}}
        made_up = MadeUp(workspace, f"at {shots}", retrieval=True, facts=facts)
        record = made_up.sweep(f"c@{shots}", {"a": test, "b": 0.2}, seeds=[0, 1, 2])
        record.model_copy(update={"curve": "c"}).write(workspace.record_path(record.name))


@pytest.fixture(scope="module")
def curve(tmp_path_factory):
    write_curve(workspace := Workspace(tmp_path_factory.mktemp("curve") / "w"), {1: 0.5, 5: 0.9})
    return workspace


@pytest.mark.parametrize("name", ["a@5", "c/a@5", "c@5/a"])
def test_a_table_takes_one_point_and_its_heading_names_the_shots(curve, name):
    table = printed(curve, "table", name)
    assert "IAM words to AHAWP, 5-shot: Top-1" in table
    assert "1-shot" not in table


def test_a_baseline_on_another_benchmark_is_refused(curve):
    with pytest.raises(InputError, match="`compare` also tests across shots"):
        printed(curve, "table", "a@5", "a@1", "--baseline", "a@1")


def test_the_site_gives_each_point_s_shots_and_says_which_dataset_is_tested(curve):
    site = Site.of(curve)
    assert [each["shots"] for each in site.benchmarks] == [1, 5]
    assert "trains and validates on IAM words, and is tested on AHAWP" in site.text("index.html")


@pytest.mark.parametrize("name", ["c", "c/a"])
def test_a_curve_s_name_accepts_a_drop_at_all_its_points(workspace, name):
    write_curve(workspace, {1: 0.9, 5: 0.9})
    Site.of(workspace)
    write_curve(workspace, {1: 0.3, 5: 0.3})
    assert sum(move.failed for move in Site.of(workspace, day=2).moves) == 2
    assert not any(move.failed for move in Site.of(workspace, day=3, accepted=[name]).moves)
