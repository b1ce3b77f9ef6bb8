"""Test conditions in the leaderboard and `compare`, on made-up results."""

import json
from statistics import fmean

import pytest
from typer.testing import CliRunner

from tests.reports.made_up import HOSTILE, STRONG, MadeUp, samples_of, share
from tests.reports.sites import Site
from writerid_bench.cli.app import app
from writerid_bench.errors import InputError
from writerid_bench.imaging.captures import STANDARD_CAPTURES, Capture
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS, Condition
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.workspace.workspace import Workspace

OWN = Condition(capture=Capture(jpeg=30))
TESTED = [NO_WARP, OWN, *STANDARD_CONDITIONS]
ENTRIES = {"brittle": [{"test": 0.95, "kept": 0.3}], "sturdy": [{"test": 0.8, "kept": 0.95}]}


def standard_samples(workspace, entry):
    trials = list(entry.trials())
    return [row for at in range(2, len(TESTED)) for row in samples_of(workspace, trials, at)]


def compare(workspace, *words):
    words = ["compare", *words, "--workspace", str(workspace.root)]
    out = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    return json.loads(out) if "json" in words else out


def test_the_mean_is_over_the_standard_conditions_alone_and_ranks_a_second_table(workspace):
    record = MadeUp(workspace).sweep("s", ENTRIES, TESTED, seeds=[0, 1])
    MadeUp(workspace).sweep("plain", {"untested": 0.5})
    site = Site.of(workspace)
    for entry in record.entries:
        found = site.entries[entry.name]
        mean = found["standard_top1"]
        assert mean == pytest.approx(share(standard_samples(workspace, entry)))
        assert found["standard_top1_low"] < mean < found["standard_top1_high"]
        top1 = {each["condition"]: each["top1"] for each in found["by_condition"]}
        assert top1.pop("jpeg=30") == share(samples_of(workspace, entry.trials(), 1))
        assert (tuple(top1), fmean(top1.values())) == (STANDARD_CAPTURES, pytest.approx(mean))
        assert (found["seeds"], len(found["by_warp"])) == (2, 1)
    fields = ("rank", "standard_rank", "standard_tied_with_leader")
    assert {name: [each[field] for field in fields] for name, each in site.entries.items()} == {
        "brittle": [1, 2, False],
        "sturdy": [2, 1, True],
        "untested": [3, None, None],
    }
    assert [line["standard_rank"] for line in site.csv[:3]] == ["2", "1", ""]
    assert float(site.csv[1]["top1_condition_photo"]) == top1["photo"]
    for name in ("index.html", "leaderboard.md", "leaderboard.tex"):
        first, second = site.text(name).split("Under other captures")
        assert "Standard mean" in first
        assert second.index("sturdy") < second.index("brittle")
        assert "untested" not in second.split("</table>")[0]


def test_there_is_no_mean_until_every_standard_condition_is_complete(workspace):
    record = MadeUp(workspace).sweep("s", ENTRIES, TESTED)
    MadeUp(workspace).sweep("some", {"few": 0.5}, TESTED[:-1])
    workspace.result_path(record.trials()[0].results[-1]).unlink()
    site = Site.of(workspace)
    assert [name for name, each in site.entries.items() if each["standard_top1"]] == ["sturdy"]
    assert [(each["rank"], each["notes"]) for each in site.entries.values()] == [
        (rank, "") for rank in (1, 2, 3)
    ]
    assert site.text("leaderboard.md").count("(lacks a standard condition)") == 2
    found = compare(workspace, "brittle", "sturdy", "--condition", "standard", "--format", "json")
    assert (found["folds"], found["complete"]) == ([1], False)


def test_other_conditions_alone_are_shown_without_a_mean_and_names_stay_text(workspace):
    MadeUp(workspace).sweep("s", {HOSTILE[0]: 0.8}, [NO_WARP, OWN])
    page = Site.of(workspace).text("index.html")
    assert "jpeg=30" in page
    assert not any(text in page for text in ("Standard mean", "lacks a", HOSTILE[0]))


def test_added_conditions_move_no_score_and_enter_neither_the_ranking_nor_the_plot_by_warp(
    workspace,
):
    MadeUp(workspace).sweep("s", ENTRIES, [STRONG])
    assert "Under other captures" not in Site.of(workspace).text("index.html")
    MadeUp(workspace).sweep("s", ENTRIES, [STRONG, *STANDARD_CONDITIONS])
    site = Site.of(workspace, day=2)
    assert (site.moves, site.benchmarks[0]["ranked_under"]) == ([], STRONG.model_dump())
    assert site.entries["sturdy"]["standard_rank"] == 1
    assert "By warp strength" not in site.text("index.html")


def test_a_drop_in_the_standard_mean_alone_fails_the_night_until_it_is_accepted(workspace):
    def night(day, **options):
        return Site.of(Workspace(workspace.root), day, **options)

    record = MadeUp(workspace).sweep("s", {"a": [{"test": 0.9, "kept": 0.95}]}, TESTED)
    before = night(1).entries["a"]
    worse = MadeUp(workspace).sweep("t", {"a": [{"test": 0.9, "kept": 0.4}]}, TESTED)
    for trial, other in zip(record.trials(), worse.trials(), strict=True):
        for ours, theirs in zip(trial.results[2:], other.results[2:], strict=True):
            workspace.result_path(theirs).replace(workspace.result_path(ours))
    workspace.forget("t")

    (move,) = (site := night(2)).moves
    assert site.entries["a"]["top1"] == before["top1"]
    assert (move.label, move.verdict, move.failed) == ("s/a (standard mean)", "regression", True)
    assert (move.before, move.now) == (before["standard_top1"], site.entries["a"]["standard_top1"])
    assert "s/a (standard mean)" in site.text("index.html")
    assert night(3).verdicts == {"s/a": "below its best"}
    assert night(3, accepted=["s/a"]).moves == night(4).moves == []
    MadeUp(workspace).sweep("s", {"a": [{"test": 0.9, "kept": 0.95}]})
    assert night(5).moves == []


def test_compare_pairs_one_condition_or_the_mean_by_writer(workspace):
    record = MadeUp(workspace).sweep("s", ENTRIES, TESTED, seeds=[0, 1])
    a, b = (standard_samples(workspace, entry) for entry in record.entries)
    found = compare(workspace, *ENTRIES, "--condition", "standard", "--format", "json")
    assert (found["condition"], found["n"], found["a"]["seeds"]) == ("standard", 400, 2)
    assert found["difference"]["mean"] == pytest.approx(share(a) - share(b))
    for each in found["by_writer"]:
        these, those = ([row for row in it if row["writer"] == each["writer"]] for it in (a, b))
        assert each["difference"] == pytest.approx(share(these) - share(those))
    assert "mean over the standard" in compare(workspace, *ENTRIES, "--condition", "standard")

    found = compare(workspace, *ENTRIES, "--condition", "jpeg=30", "--format", "json")
    assert (found["condition"], found["test_warp"]) == ("jpeg=30", {"alpha": 0, "sigma": None})
    assert found["a"]["top1"]["mean"] == share(samples_of(workspace, record.entries[0].trials(), 1))
    found = compare(workspace, *ENTRIES, "--format", "json")
    assert (found["condition"], found["difference"]["low"] > 0) == (None, True)


@pytest.mark.parametrize(
    ("b", "name", "message"),
    [
        ("sturdy", "foto", "Did you mean 'photo'"),
        ("sturdy", "negative", r"test_conditions and run it again\.$"),
        ("pen_and_paper", "standard", "standard, and s/pen_and_paper has none"),
    ],
)
def test_compare_refuses_a_condition_that_either_lacks(workspace, b, name, message):
    MadeUp(workspace).sweep("s", ENTRIES, TESTED)
    with pytest.raises(InputError, match=message):
        compare(workspace, "brittle", b, "--condition", name)
