"""What the leaderboard says about its scores: verdicts, titles, seeds and plotted figures."""

import re
from statistics import stdev

import pytest

from tests.reports.made_up import STRONG, MadeUp, samples_of, share
from tests.reports.sites import Site
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.reports.leaderboard.plots import plots_of
from writerid_bench.reports.leaderboard.site import SiteFolder
from writerid_bench.reports.leaderboard.table import tables_of

READ = ["index.html", "leaderboard.md", "leaderboard.tex"]


def plain(site, name):
    return re.sub(r"</?bdi>|[{}]", "", site.text(name))


@pytest.mark.parametrize(
    ("entries", "verdict", "ranks"),
    [
        (
            {"a": 0.9, "b": 0.5},
            r"a leads with a top-1 of {a}, {gap} points ahead of b\. The lead is significant",
            ["1", "2"],
        ),
        (
            {"a": 0.8, "b": 0.79, "c": 0.4},
            r"\w leads with .* points ahead of \w\. The lead is not significant \(p = ",
            ["1", "2\N{DAGGER}", "3"],
        ),
        (
            {"a": 0.8, "b": 0.8, "c": 0.4},
            r"a and b share the lead, with a top-1 of {a}\.",
            ["1\N{DAGGER}", "1\N{DAGGER}", "3"],
        ),
        ({"a": 0.8}, r"a is the only ranked entry, with a top-1 of {a}\. The control", ["1"]),
    ],
)
def test_each_table_says_who_leads_and_marks_only_ties(workspace, entries, verdict, ranks):
    MadeUp(workspace).sweep("s", entries)
    site = Site.of(workspace)
    a, b = (100 * site.entries.get(name, {"top1": 0})["top1"] for name in "ab")
    for name in [*READ, "leaderboard.json"]:
        assert re.search(verdict.format(a=f"{a:.1f}", gap=f"{a - b:.1f}"), plain(site, name))
    assert re.findall(r"(?m)^\| (\d\S*) \|", site.text("leaderboard.md")) == ranks


def test_the_table_of_conditions_has_a_verdict_of_its_own(workspace):
    entries = {"brittle": [{"test": 0.95, "kept": 0.3}], "sturdy": [{"test": 0.8, "kept": 0.95}]}
    MadeUp(workspace).sweep("s", entries, [NO_WARP, *STANDARD_CONDITIONS])
    site = Site.of(workspace)
    for name in READ:
        assert "brittle leads with a top-1" in plain(site, name)
        assert "sturdy leads with a standard mean" in plain(site, name)


def test_an_entry_below_the_control_is_flagged_unless_it_was_tested_under_a_warp(workspace):
    MadeUp(workspace).sweep("s", {"weak": 0.05})
    MadeUp(workspace).sweep("t", {"warped": 0.05}, [STRONG])
    site = Site.of(workspace)
    assert [each["below_control"] for each in site.entries.values()] == [True, False]
    assert "| weak (below the control) |" in site.text("leaderboard.md")
    control = site.benchmarks[0]["control"]["top1"]
    for name in READ:
        assert f"No entry reaches the control, which scores {100 * control:.1f}." in plain(
            site, name
        )


def test_titles_are_names_that_tell_the_tables_apart(workspace):
    MadeUp(
        workspace, "dhsd given 1-fold 0968f34b", facts={"dataset": "dhsd", "split": "given"}
    ).sweep("own", {"a": 0.8})
    for name, writers in (("x", 10), ("y", 20), ("z", 20)):
        MadeUp(workspace, name, writers, facts={"dataset": "iam-words"}).sweep(name, {"a": 0.8})
    site = Site.of(workspace)
    assert re.findall("<h2><bdi>(.*?)</bdi>", site.text("index.html")) == [
        "dhsd, given split",
        "IAM words, unseen pages, 10 writers",
        "IAM words, unseen pages, 20 writers, sweep y",
        "IAM words, unseen pages, 20 writers, sweep z",
    ]
    assert "## dhsd, given split\n" in site.text("leaderboard.md")
    assert r"\caption{dhsd, given split}" in site.text("leaderboard.tex")


def test_the_note_counts_what_was_tested_and_not_the_whole_dataset(workspace):
    MadeUp(workspace, facts={"samples": 999, "writers": 77}).sweep("s", {"a": 0.8})
    site = Site.of(workspace)
    for name in READ:
        assert "400 test samples by 20 writers, in 2 folds" in site.text(name)
    assert (site.benchmarks[0]["n_test"], site.benchmarks[0]["writers_tested"]) == (400, 20)


def test_tables_show_the_spread_over_seeds_or_that_it_is_unmeasured(workspace):
    record = MadeUp(workspace).sweep("s", {"thrice": 0.9}, seeds=[0, 1, 2])
    MadeUp(workspace).sweep("t", {"once": 0.7, "fixed": [{"test": 0.5, "styles": "none"}]})
    site = Site.of(workspace)
    trials = [[t for t in record.trials() if t.seed == seed] for seed in range(3)]
    spread = stdev(share(samples_of(workspace, each)) for each in trials)
    assert [(it["top1_seed_sd"], it["seeds_unmeasured"]) for it in site.entries.values()] == [
        (pytest.approx(spread), False),
        (None, True),
        (None, False),
    ]
    lines = [line.split("|") for line in site.text("leaderboard.md").splitlines() if "|" in line]
    cells = [line[5].strip() for line in lines[:5]]
    assert cells == ["Seed SD", "---:", f"{100 * spread:.1f}", "unmeasured", ""]
    for name in READ:
        assert "spread over seeds was not measured for once, which" in plain(site, name)


def test_every_plotted_figure_is_in_the_csv_and_the_json(workspace):
    space = [
        {"test": 0.4 + topics / 100 + len(backbone) / 20, "topics": topics, "backbone": backbone}
        for topics in (5, 10)
        for backbone in ("x", "yyy")
    ]
    MadeUp(workspace).sweep("s", {"a": space, "b": 0.3}, [NO_WARP, STRONG])
    site = Site.of(workspace)
    plots = plots_of(tables_of(workspace)[0], SiteFolder(site.path).history)
    plotted = {plot.title: [at.top1 for at in plot.lines[0].points] for plot in plots}
    entry, line = site.entries["a"], site.csv[0]
    assert plotted == {
        "By word length": [each["top1"] for each in entry["by_length"].values()],
        "By warp strength": [each["top1"] for each in entry["by_warp"]],
        "By topic count": [entry["by_topics"][topics] for topics in ("5", "10")],
        "By backbone": [entry["by_backbone"][name] for name in ("x", "yyy")],
        "Against compute": [entry["top1"]],
    }
    starts = ["top1_length_", "top1_warp_", "top1_topics_", "top1_backbone_", "top1$"]
    in_csv = [[float(line[key]) for key in line if re.match(start, key)] for start in starts]
    assert in_csv == list(plotted.values())
    assert sum(int(line[key]) for key in line if key.startswith("n_length_")) == 400


def test_plots_of_one_point_and_points_of_few_samples_are_dropped(workspace):
    MadeUp(workspace, rows=40).sweep("s", {"a": 0.8}, seeds=[0, 1, 2])
    site = Site.of(workspace)
    (plot,) = plots_of(tables_of(workspace)[0], SiteFolder(site.path).history)
    counts = {int(at): each["n"] for at, each in site.entries["a"]["by_length"].items()}
    assert min(counts.values()) < 10
    assert [at.x for at in plot.lines[0].points] == [at for at, n in counts.items() if n >= 10]


def test_a_learning_curve_gets_one_plot_and_its_points_their_tables_in_order(workspace):
    for shots, test in ((10, 0.9), (2, 0.6), (1, 0.4)):
        facts = {"dataset": "ahawp", "settings": {"protocol": {"shots": shots}}}
        record = MadeUp(workspace, f"at {shots}", facts=facts).sweep(f"c@{shots}", {"a": test})
        record.model_copy(update={"curve": "c"}).write(workspace.record_path(record.name))
    site = Site.of(workspace)
    assert [each["title"] for each in site.benchmarks] == [
        f"AHAWP, unseen pages, {shots}-shot" for shots in (1, 2, 10)
    ]
    page = site.text("index.html")
    assert page.count("<h3>Learning curve</h3>") == 1
    lines = [line for line in site.csv if line["kind"] == "entry"]
    assert re.findall(r"a&#x2069;, (\d+)-shot: ([\d.]+)%", page) == [
        (line["shots"], f"{100 * float(line['top1']):.1f}") for line in lines
    ]
