"""The `table` command."""

import csv
import json
import re
from statistics import fmean, stdev

import pytest

from tests.reports.made_up import HOSTILE, STRONG, MadeUp, samples_of, share
from tests.reports.sites import printed
from writerid_bench.errors import InputError
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.workspace.workspace import Workspace

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("paper") / "workspace")
    entries = {"ours": 0.9, "theirs": 0.6, "weak": 0.3}
    words = MadeUp(workspace, "iam-words", facts={"samples": 999, "writers": 77})
    words.sweep("words", entries, [NO_WARP, STRONG, *STANDARD_CONDITIONS], seeds=[0, 1, 2])
    pages = MadeUp(workspace, "ahawp", writers=10, rows=100, retrieval=True)
    pages.sweep("pages", {"ours": 0.7, "theirs": 0.69, HOSTILE[1]: 0.5, HOSTILE[3]: 0.4})
    return workspace


def cells(study, *words):
    lines = printed(study, "table", *words).splitlines()
    headings, _, *rows = (
        [it.strip() for it in line.split("|")[1:-1]] for line in lines if "|" in line
    )
    return {row[0]: dict(zip(headings[1:], row[1:], strict=True)) for row in rows}


def figures(study, *words):
    lines = csv.DictReader(printed(study, "table", *words, "--format", "csv").splitlines())
    return {line.pop("entry"): line for line in lines}


def trials_of(study, sweep, name):
    (record,) = (each for each in study.records() if each.name == sweep)
    return [trial for entry in record.entries if entry.name == name for trial in entry.trials()]


def test_entries_and_datasets_stand_in_the_chosen_order(study):
    found = cells(study, "weak", "ours", "pen_and_paper", "--sweep", "words", "--sweep", "pages")
    assert list(found) == ["weak", "ours", "Pen and paper (control)"]
    assert list(found["weak"]) == ["IAM words: Top-1", "AHAWP: Top-1", "AHAWP: mAP"]
    assert found["weak"]["AHAWP: Top-1"] == DASH
    assert list(cells(study, "--sweep", "words")) == ["ours", "theirs", "weak"]


def test_every_figure_equals_one_recomputed_from_the_samples(study):
    words = ["theirs", "ours", "--baseline", "theirs"]
    shown, line = cells(study, *words)["ours"], figures(study, *words)["ours"]
    trials = trials_of(study, "words", "ours")
    ours, theirs = (samples_of(study, trials_of(study, "words", it)) for it in ("ours", "theirs"))
    spread = stdev(share(samples_of(study, [t for t in trials if t.seed == s])) for s in range(3))
    assert float(line["IAM words: top1"]) == share(ours)
    assert float(line["IAM words: top1_seed_sd"]) == pytest.approx(spread)
    assert float(line["IAM words: top1_difference"]) == pytest.approx(share(ours) - share(theirs))
    low, high = (100 * float(line[f"IAM words: top1_{end}"]) for end in ("low", "high"))
    best = f"**{100 * share(ours):.1f} \N{PLUS-MINUS SIGN} {100 * spread:.1f}**"
    assert shown["IAM words: Top-1"] == f"{best} ({low:.1f}{DASH}{high:.1f})"

    ours, theirs = (
        fmean(row["average_precision"] for row in samples_of(study, trials_of(study, "pages", it)))
        for it in ("ours", "theirs")
    )
    assert float(line["AHAWP: map_difference"]) == pytest.approx(ours - theirs)


def test_a_difference_is_that_of_compare_with_its_p_corrected_for_the_column(study):
    found = printed(study, "compare", "words/weak", "words/theirs", "--format", "json")
    gap, words = json.loads(found)["difference"], ["--sweep", "words", "--baseline", "theirs"]
    line = figures(study, *words)["weak"]
    ends = ("difference", "difference_low", "difference_high", "p")
    assert [float(line[f"IAM words: top1_{end}"]) for end in ends] == pytest.approx(
        [gap["mean"], gap["low"], gap["high"], 2 * gap["p"]], rel=1e-9, abs=0
    )
    shown = cells(study, *words, "--no-intervals")
    assert shown["weak"]["IAM words: Difference"] == rf"{MINUS}{-100 * gap['mean']:.1f}\*"
    assert shown["theirs"]["IAM words: Difference"] == ""
    close = cells(study, "ours", "theirs", "--sweep=pages", "--score=top1", "--baseline=theirs")
    assert "*" not in close["ours"]["AHAWP: Difference"]


def test_columns_can_be_other_scores_warps_and_conditions(study):
    under = [f"--under={name}" for name in ("180/5", "standard", "photo")]
    line = figures(study, "ours", "--score", "top5", *under)["ours"]
    trials = trials_of(study, "words", "ours")
    standard = [row for at in range(2, 8) for row in samples_of(study, trials, at)]
    assert {key: float(it) for key, it in line.items() if key.endswith("top5")} == {
        "IAM words: warp 180/5 top5": share(samples_of(study, trials, 1), 5),
        "IAM words: standard mean top5": pytest.approx(share(standard, 5)),
        "IAM words: photo top5": share(samples_of(study, trials, 7), 5),
    }


@pytest.mark.parametrize("format", ["markdown", "latex"])
def test_the_note_counts_what_was_tested_and_says_what_one_seed_left_out(study, format):
    text = printed(study, "table", "ours", "--format", format)
    assert "IAM words (unseen pages): 400 test samples by 20 writers, in 2 folds." in text
    assert "200 test samples by 10 writers, in 2 folds. There, one seed left the spread" in text
    assert "the standard deviation over 3 seeds" in text
    assert text.count("unmeasured") == 1
    assert not re.search("Differences|A dash|999", text)


def test_the_caption_and_names_stay_text(study):
    words = [HOSTILE[1], HOSTILE[3], "--caption", "Up 5% & <b>", "--label", "tab:main"]
    words += ["--rename", f"{HOSTILE[1]}==A1", "--rename", "AHAWP=@Arabic"]
    latex = printed(study, "table", *words, "--format", "latex")
    assert r"\caption{Up 5\% \& \textless{}b\textgreater{}}\label{tab:main}" in latex
    assert r"50\%\_\& & " in latex
    markdown = printed(study, "table", *words)
    assert markdown.startswith('<a id="tab:main"></a>\n\n**Up 5% &amp; &lt;b&gt;**\n\n|')
    lines = figures(study, *words)
    assert list(lines) == ["'=A1", HOSTILE[3]]
    assert all(field.startswith("'@Arabic: ") for field in lines[HOSTILE[3]])


def test_a_wide_table_puts_intervals_under_their_scores_before_it_is_split(study):
    words = ["table", "ours", "theirs", "--score=top1", "--format=latex"]
    narrow, wide = (printed(study, *words, *more) for more in ([], ["--baseline=ours"]))
    assert [text.count(r"\begin{tabular}") for text in (narrow, wide)] == [1, 1]
    assert [r"\scriptsize" in text for text in (narrow, wide)] == [False, True]


def test_an_unfinished_entry_has_no_score_and_a_shared_name_needs_its_sweep(workspace):
    record = MadeUp(workspace).sweep("one", {"a": 0.8, "half": 0.9})
    MadeUp(workspace).sweep("two", {"a": 0.5})
    workspace.result_path(record.trials()[-1].results[0]).unlink()
    found = cells(workspace)
    assert (list(found), found["half"]) == (["one/a", "half", "two/a"], {"made up: Top-1": DASH})
    assert cells(workspace, "a", "--sweep", "two")["a"] == found["two/a"]
    with pytest.raises(InputError, match=r"several entries.*\n  one/a\n  two/a"):
        cells(workspace, "a")
    with pytest.raises(InputError, match="has a score over all folds"):
        cells(workspace, "half")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["our"], "no entry 'our'. Did you mean 'ours'"),
        (["--sweep", "word"], "no sweep 'word'. Did you mean 'words'"),
        (["--score", "top-5"], "Did you mean 'top5'"),
        (["--under", "foto"], "Did you mean 'photo'"),
        (["--sweep", "words", "--score", "top1", "--score", "map"], "score for 'map'"),
        (["ours", "--baseline", "weak"], "one of the table's entries"),
        (["--label", r"a}\input{b"], "--label may hold only"),
        (["--rename", "our=x"], "Did you mean 'ours'"),
        (["--rename", "AHAWP=IAM words"], "two benchmarks one heading"),
    ],
)
def test_a_mistake_is_named(study, words, message):
    with pytest.raises(InputError, match=message):
        printed(study, "table", *words)
