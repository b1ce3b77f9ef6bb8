import re
import shutil
from statistics import fmean

import pytest

from tests.evaluation.slow_statistics import interval
from tests.fitting import fill
from tests.reports.made_up import CODE, STRONG, WEAK, MadeUp, samples_of, share
from tests.reports.sites import TABLES, Site
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.reports.leaderboard.plots import plots_of
from writerid_bench.reports.leaderboard.site import SiteFolder
from writerid_bench.reports.leaderboard.table import tables_of
from writerid_bench.workspace.records import Failure, Pruned
from writerid_bench.workspace.workspace import Workspace


def winning_trials(workspace, configurations):
    """Nested selection, the slow way."""

    def validation(trials):
        return fmean(row["rank"] == 1 for row in samples_of(workspace, trials, tested=False))

    folds = sorted({trial.fold for trial in configurations[0].trials})
    rivals = [[[t for t in c.trials if t.fold == fold] for c in configurations] for fold in folds]
    return [trial for each in rivals for trial in max(each, key=validation)]


def plotted(workspace):
    plots = plots_of(tables_of(workspace)[0], SiteFolder(Site.of(workspace).path).history)
    return {
        plot.title: {line.name: {at.x: at.top1 for at in line.points} for line in plot.lines}
        for plot in plots
    }


def test_every_figure_equals_one_recomputed_from_the_samples(workspace):
    space = [
        {"test": test, "validation": 0.7, "topics": topics, "seconds": 1.5}
        for topics, test in ((5, 0.5), (5, 0.9), (10, 0.6), (10, 0.8))
    ]
    warps = [STRONG, NO_WARP]
    record = MadeUp(workspace, folds=3).sweep("s", {"a": space, "b": 0.3}, warps, seeds=[0, 1])
    site, plots = Site.of(workspace), plotted(workspace)
    configurations, found = record.entries[0].configurations, site.entries["a"]
    trials = winning_trials(workspace, configurations)
    rows, warped = samples_of(workspace, trials, 1), samples_of(workspace, trials, 0)

    for top in (1, 5):
        low, mean, high = expected = interval(rows, top)
        fields = [f"top{top}_low", f"top{top}", f"top{top}_high"]
        assert [found[field] for field in fields] == pytest.approx(expected)
        assert [float(site.csv[0][field]) for field in fields] == pytest.approx(expected)
        shown = f"{100 * mean:.1f} ({100 * low:.1f}\N{EN DASH}{100 * high:.1f})"
        assert shown in site.text("leaderboard.md")
        assert shown.replace("\N{EN DASH}", "--") in site.text("leaderboard.tex")
        assert re.sub("[()]", "", shown) in re.sub("<.*?>", "", site.text("index.html"))
    by_fold = [samples_of(workspace, [t for t in trials if t.fold == f], 1) for f in range(3)]
    assert [(each["top1"], each["top5"]) for each in found["folds"]] == [
        (share(each), share(each, 5)) for each in by_fold
    ]
    assert [each["top1"] for each in found["by_warp"]] == [share(rows), share(warped)]
    assert (found["trials"], found["seconds"], found["seeds"]) == (24, 36, 2)
    others = " | ".join(f"{100 * share(each):.1f}" for each in (warped, *by_fold))
    assert f"| {others} | 2 | 24 | 36 s | yes |" in site.text("leaderboard.md")
    control = samples_of(workspace, record.control.trials())
    assert site.benchmarks[0]["control"]["top1"] == share(control)

    assert {title: lines["a"] for title, lines in plots.items() if "night" not in title} == {
        "By word length": {n: share(r for r in rows if r["length"] == n) for n in range(1, 9)},
        "By warp strength": {0: share(rows), STRONG.strength: share(warped)},
        "By topic count": {
            topics: share(samples_of(workspace, winning_trials(workspace, among), 1))
            for topics, among in ((5, configurations[:2]), (10, configurations[2:]))
        },
        "Against compute": {36: share(rows)},
    }


def test_a_real_sweep_is_ranked_with_its_control(workspace):
    record = fill(workspace)
    site = Site.of(workspace)
    assert site.entries["style_svm"]["top1"] == share(samples_of(workspace, record.trials()))
    assert (site.entries["style_svm"]["refit"], site.entries["style_svm"]["notes"]) == ("yes", "")
    assert site.benchmarks[0]["chance"] == pytest.approx(1 / 6)


def test_sweeps_share_a_table_only_on_the_same_data_and_folds(workspace):
    MadeUp(workspace, "first").sweep("one", {"a": 0.8, "b": 0.5})
    MadeUp(workspace, "first").sweep("two", {"a": 0.8}, seeds=[0])
    MadeUp(workspace, "second").sweep("three", {"a": 0.9})
    site = Site.of(workspace)
    assert [[(e["rank"], e["sweep"]) for e in each["entries"]] for each in site.benchmarks] == [
        [(1, "one"), (1, "two"), (3, "one")],
        [(1, "three")],
    ]
    assert "| 1\N{DAGGER} | two/a |" in site.text("leaderboard.md")


def test_rows_that_cannot_be_told_from_the_leader_are_marked(workspace):
    MadeUp(workspace).sweep("s", {"far": 0.5, "best": 0.8, "close": 0.79})
    tied = {name: each["tied_with_leader"] for name, each in Site.of(workspace).entries.items()}
    assert tied == {"best": True, "close": True, "far": False}


def test_an_incomplete_entry_is_shown_and_not_ranked(workspace):
    record = MadeUp(workspace).sweep("s", {"half": 0.99, "whole": 0.5})
    workspace.result_path(list(record.entries[0].trials())[1].results[0]).unlink()
    whole, half = Site.of(workspace).entries.values()
    assert (whole["rank"], half["rank"], half["top1"]) == (1, None, None)
    assert (half["notes"], len(half["folds"])) == ("incomplete: 1 of 2 folds", 1)


def test_a_sweep_with_no_results_yet_has_a_page(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.9})
    shutil.rmtree(workspace.root / "results")
    assert "The control has not finished" in Site.of(workspace).text("index.html")


def test_scores_under_different_warps_are_never_ranked_together(workspace):
    MadeUp(workspace).sweep("warped", {"w": 0.95}, [STRONG, WEAK])
    alone = Site.of(workspace)
    assert alone.entries["w"]["rank"] == 1
    assert "Ranked under the test warp 30/5" in alone.text("index.html")
    MadeUp(workspace).sweep("clean", {"c": 0.5})
    both = Site.of(workspace)
    assert [each["rank"] for each in both.entries.values()] == [1, None]
    assert "ranking's warp) |  |  | " in both.text("leaderboard.md")


def test_the_search_s_cost_counts_pruned_and_failed_trials(workspace):
    pruned = [Pruned(label="x", fold=0, curve={1: 0.1}, seconds=7)]
    space = [{"test": 0.8}, {"test": 0.7}]
    record = MadeUp(workspace).sweep("s", {"a": space}, adaptive=True, pruned=pruned)
    lost = record.entries[0].configurations[1].trials[0]
    workspace.result_path(lost.results[0]).unlink()
    Failure(traceback="secret").write(workspace.failure_path(lost.key))
    found = Site.of(workspace).entries["a"]
    assert [found[field] for field in ("rank", "trials", "seconds")] == [1, 5, 13]
    assert found["notes"] == "1 failed; 1 pruned"


def test_an_entry_that_is_still_searching_is_not_ranked(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.8}, adaptive=True, searching=[1])
    assert Site.of(workspace).entries["a"]["rank"] is None


def test_retrieval_adds_its_own_scores(workspace):
    record = MadeUp(workspace, retrieval=True).sweep("s", {"a": 0.8})
    site, rows = Site.of(workspace), samples_of(workspace, record.trials())
    mean_precision = fmean(row["average_precision"] for row in rows)
    found = [site.entries["a"][name] for name in ("map", "eer", "auc")]
    assert found == pytest.approx([mean_precision, 0.15, 0.9])
    assert f"| {100 * mean_precision:.1f} | 15.0 | 90.0 |" in site.text("leaderboard.md")


def test_every_format_says_partial_copy_and_earlier_code(workspace):
    published = [{"method": "theirs", "top1": 0.832, "source": "A paper", "protocol": "words"}]
    facts = {"name": "iam (partial)", "shortfall": "50 of 657 writers", "published": published}
    MadeUp(workspace, code=CODE.model_copy(update={"key": "old"})).sweep("by path", {"a": 0.8})
    MadeUp(workspace, facts=facts).sweep("named", {"b": 0.7})
    site = Site.of(workspace)
    for name in ["index.html", *TABLES]:
        assert "iam (partial)" in site.text(name)
        assert "earlier code" in site.text(name)
    assert "| theirs | 83.2 | A paper | words |" in site.text("leaderboard.md")
    assert list(site.entries) == ["a", "b"]


def test_the_site_names_no_path_sample_writer_or_word(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.8})
    for content in Site.of(workspace).files().values():
        assert b"secret" not in content
        assert str(workspace.root).encode() not in content


def test_the_same_results_give_the_same_tables_anywhere_and_on_any_day(workspace, tmp_path):
    MadeUp(workspace).sweep("s", {"a": 0.8, "b": 0.7}, [NO_WARP, WEAK])
    Site.of(workspace, day=1)
    copy = Workspace(shutil.copytree(workspace.root, tmp_path / "moved"))
    first, second = Site.of(workspace, day=2).files(), Site.of(copy, 9, "other").files()
    assert [first[name] for name in TABLES] == [second[name] for name in TABLES]


@pytest.mark.parametrize("score", [0.0, 0.7, 1.0])
def test_an_axis_neither_magnifies_a_trifle_nor_leaves_0_to_100(workspace, score):
    MadeUp(workspace).sweep("s", {"a": score, "same": score})
    axis = plots_of(tables_of(workspace)[0], SiteFolder(Site.of(workspace).path).history)[-1].y
    assert 0 <= axis.low <= axis.high - 8 <= 92


def test_leading_rows_keep_their_colours_and_later_rows_get_spare_ones_or_grey(workspace):
    entries = {f"lead {rank}": 0.95 - rank / 12 for rank in range(8)}
    entries |= {"topics": [{"test": 0.1, "topics": topics} for topics in (5, 10)]}
    MadeUp(workspace).sweep("s", entries)
    Site.of(workspace, day=1)
    plots = plots_of(tables_of(workspace)[0], SiteFolder(Site.of(workspace, day=2).path).history)
    assert {plot.title: [line.colour for line in plot.lines] for plot in plots} == {
        "By word length": [*range(8)],
        "By topic count": [7],
        "Against compute": [*range(8), None],
        "Over the nights": [*range(8)],
    }
