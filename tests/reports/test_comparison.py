import json
from statistics import stdev

import pytest

from tests.reports.made_up import STRONG, WEAK, MadeUp, samples_of, share
from writerid_bench.cli.compare import compare
from writerid_bench.errors import InputError
from writerid_bench.imaging.warp import NO_WARP


@pytest.fixture
def compared(workspace, capsys):
    def run(a, b, warp=None, format="json"):
        compare(a, b, warp, format, workspace.root)
        out = capsys.readouterr().out
        return json.loads(out) if format == "json" else out

    return run


def test_the_gaps_equal_those_recomputed_from_the_samples(workspace, compared):
    one = MadeUp(workspace).sweep("one", {"a": 0.8}, [WEAK, NO_WARP], seeds=[0, 1])
    two = MadeUp(workspace).sweep("two", {"a": 0.6})
    a, b = samples_of(workspace, one.trials(), 1), samples_of(workspace, two.trials())

    def gap(field, value):
        these, those = ([row for row in rows if str(row[field]) == value] for rows in (a, b))
        return pytest.approx((len(those), share(these) - share(those)))

    found = compared("one/a", "two/a")
    assert found["difference"]["mean"] == pytest.approx(share(a) - share(b))
    assert 0 < found["difference"]["low"] < found["difference"]["mean"]
    assert (len(found["by_writer"]), len(found["by_length"])) == (20, 8)
    for each in found["by_writer"]:
        assert (each["n"], each["difference"]) == gap("writer", each["writer"])
    for each in found["by_length"]:
        assert (each["n"], each["difference"]["mean"]) == gap("length", each["length"])
    table = compared("two/a", "one/a", format="table")
    assert "B has the better top-1" in table
    assert found["by_writer"][0]["writer"] in table


def test_one_seed_of_a_random_method_is_not_measured(workspace, compared):
    MadeUp(workspace).sweep("one", {"a": 0.8, "fixed": [{"test": 0.3, "styles": "none"}]})
    MadeUp(workspace).sweep("three", {"b": 0.6, "c": 0.601}, seeds=[0, 1, 2])
    table = compared("a", "b", format="table")
    assert "A has the better top-1 in this run" in table
    assert "not measured for A, which" in table
    assert "SD over seeds" in table
    found = compared("b", "fixed")
    assert (found["verdict"], found["notes"]) == ("A has the better top-1.", [])
    assert found["a"]["seed_sd"] == pytest.approx(stdev(found["a"]["top1_by_seed"].values()))
    assert "not significant" in compared("b", "c")["verdict"]


def test_one_configuration_under_two_seeds_has_no_winner(workspace, compared):
    lucky = MadeUp(workspace).sweep("lucky", {"a": 0.8})
    other = MadeUp(workspace).sweep("unlucky", {"a": 0.5}, seeds=[1]).model_dump()
    other["entries"][0]["configurations"][0]["key"] = lucky.entries[0].configurations[0].key
    type(lucky)(**other).write(workspace.record_path("unlucky"))
    assert "differ only in their seeds" in compared("lucky/a", "unlucky/a")["verdict"]


def test_only_the_folds_that_both_have_finished_are_paired(workspace, compared):
    record = MadeUp(workspace).sweep("s", {"a": 0.8, "b": 0.6})
    workspace.result_path(record.trials()[0].results[0]).unlink()
    found = compared("a", "b")
    assert (found["folds"], found["n"], found["complete"]) == ([1], 200, False)
    assert "only folds that both have finished" in compared("a", "b", format="table")


def test_a_warp_can_be_chosen_and_the_control_compared(workspace, compared):
    MadeUp(workspace).sweep("s", {"a": 0.8, "b": 0.6}, [NO_WARP, STRONG])
    assert compared("a", "b", "180/5")["a"]["top1"]["mean"] < 0.4
    assert compared("a", "pen_and_paper")["difference"]["low"] > 0.3
    assert compared("a", "a")["difference"] == {"mean": 0, "low": 0, "high": 0, "p": 1}


def test_what_cannot_be_paired_is_refused(workspace, compared):
    MadeUp(workspace).sweep("clean", {"a": 0.8})
    MadeUp(workspace).sweep("warped", {"b": 0.8}, [WEAK])
    MadeUp(workspace, "other").sweep("elsewhere", {"c": 0.8})
    with pytest.raises(InputError, match="test warps none, and warped/b has 30/5"):
        compared("a", "b")
    with pytest.raises(InputError, match="same data and folds"):
        compared("a", "c")
