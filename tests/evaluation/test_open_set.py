"""Open-set scores and Cllr, from a sweep's trials to each place that shows them."""

import csv
import json
from dataclasses import replace
from statistics import fmean

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from tests.fitting import fill, plan_of, trial_of
from writerid_bench.cli.app import app
from writerid_bench.evaluation.result_rows import result_rows, sample_rows
from writerid_bench.evaluation.selection import Scoreboard, find_entry
from writerid_bench.imaging.warp import NO_WARP, Warp
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.protocols.fold import Strangers
from writerid_bench.reports.comparison import compare
from writerid_bench.reports.leaderboard.documents import as_json, as_markdown
from writerid_bench.reports.leaderboard.table import tables_of
from writerid_bench.tracking.runs import child_runs
from writerid_bench.trials.likelihood_ratios import LikelihoodRatios, cllr
from writerid_bench.trials.runner import TrialRunner
from writerid_bench.workspace.workspace import Workspace

PLAIN = {"method": "style_svm", "styles": "none"}
KEYS = {
    "dataset": {"format": "synthetic", "writers": 10, "pages": 3, "words": 6},
    "protocol": {"split": "page", "strangers": 4},
    "methods": [
        {"method": "texture", "name": "a", "normalise": False},
        PLAIN | {"name": "b", "C": 0.1, "refit": False},
    ],
    "test_warp": [{"alpha": 0}, {"alpha": 90, "sigma": 5}],
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    fill(workspace := Workspace(tmp_path_factory.mktemp("open")), **KEYS)
    return workspace


def printed(workspace, *words):
    result = CliRunner().invoke(app, [*words, "--workspace", str(workspace.root)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_scores_follow_from_the_samples_and_a_threshold_from_validation(workspace):
    rows = result_rows(workspace)
    for row in rows:
        stored = pq.read_table(workspace.result_path(row["id"])).to_pylist()
        held = sorted(s["acceptance"] for s in stored if s["stranger"] and not s["tested"])
        threshold = held[-((len(held) + 1) // 20)]
        samples = list(sample_rows(workspace, [row]))
        known = [s for s in samples if not s["stranger"]]
        named = [s["rank"] == 1 and s["acceptance"] > threshold for s in known]
        accepted = [s["acceptance"] > threshold for s in samples if s["stranger"]]
        expected = {
            "threshold_at_5": threshold,
            "named_at_5": fmean(named),
            "accepted_at_5": fmean(accepted),
            "overall_at_5": (sum(named) + accepted.count(False)) / len(samples),
            "top1": fmean(s["rank"] == 1 for s in known),
            "n_test": len(known),
            "n_test_strangers": len(accepted),
            "n_validation_strangers": len(held),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
        assert row["named_at_1"] is row["threshold_at_1"] is None
    texture = [row for row in rows if row["entry"] == "a"]
    assert fmean(row["named_at_5"] - row["accepted_at_5"] for row in texture) > 0.1
    # A test warp moves no threshold.
    assert len({(r["entry"], r["fold"], r["threshold_at_5"]) for r in rows}) == len(rows) / 2


def test_mlflow_compare_and_the_leaderboard_agree_and_say_why_one_percent_is_missing(workspace):
    rows = [r for r in result_rows(workspace) if r["entry"] == "a" and not r["test_warp"]["alpha"]]
    named = fmean([r["named_at_5"] for r in rows], [r["n_test"] for r in rows])
    accepted = fmean([r["accepted_at_5"] for r in rows], [r["n_test_strangers"] for r in rows])

    metrics = next(child_runs(Scoreboard(workspace.records()[0], workspace))).metrics()
    assert metrics["test/named_at_5"] == {0: pytest.approx(named)}
    assert metrics["test/accepted_at_5/fold_1"] == {0: rows[1]["accepted_at_5"]}
    assert "test/named_at_1" not in metrics

    (gap,) = compare(find_entry(workspace, "a"), find_entry(workspace, "b")).open_set
    assert (gap.rate, gap.a.mean, gap.a_accepted) == pytest.approx((5, named, accepted))
    assert gap.difference.mean == pytest.approx(gap.a.mean - gap.b.mean)

    (board,) = json.loads(as_json(tables := tables_of(workspace)))["benchmarks"]
    (entry,) = (each for each in board["entries"] if each["entry"] == "a")
    assert (entry["named_at_5"], entry["accepted_at_5"]) == pytest.approx((named, accepted))
    assert entry["named_at_5_low"] < named < entry["named_at_5_high"]
    assert entry["folds"][2]["named_at_5"] == rows[2]["named_at_5"]
    assert "open-set" in board["name"]

    for text in (as_markdown(tables), printed(workspace, "compare", "a", "b")):
        assert "named at 5%" in text.lower()
        assert "no threshold at 1%: it needs 99 samples" in text
    assert "accepted at 5%" in printed(workspace, "results")


def test_an_exported_split_loads_back_with_its_strangers(workspace, tmp_path):
    (sweep := tmp_path / "sweep.yaml").write_text(json.dumps(KEYS))
    (file := tmp_path / "folds.csv").write_text(printed(workspace, "data", "split", str(sweep)))
    assert all("test" in row.values() for row in csv.DictReader(file.read_text().splitlines()))
    given = {"protocol": {"split": "given", "file": str(file), "strangers": "untrained"}}
    one, other = (plan_of(workspace, **keys).benchmark.split for keys in (KEYS, KEYS | given))
    assert [fold.key for fold in one.folds] == [fold.key for fold in other.folds]


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("borrowed", [True, False])
def test_a_stranger_is_scored_only_by_a_model_that_never_saw_them(
    workspace, monkeypatch, borrowed, refit
):
    benchmark = plan_of(workspace, **KEYS).benchmark
    fold, method = benchmark.split.folds[0], StyleSvm(topics=3, refit=refit)
    writers = np.array([sample.writer for sample in benchmark.dataset.samples])
    if borrowed:
        rows = fold.fitted[writers[fold.fitted] == writers[fold.train[0]]]
        fold = replace(fold, strangers=Strangers(rows, fold.strangers.test, borrowed=True))
    scored, scores = [], TrialRunner.scores

    def noted(self, model, rows, warp=NO_WARP):
        if np.isin(fold.strangers.validation, rows).all():
            assert not np.isin(writers[self.fold.fitted], writers[rows]).any()
            scored.append(len(model["supports_per_writer"]))
        return scores(self, model, rows, warp)

    monkeypatch.setattr(TrialRunner, "scores", noted)
    trial = trial_of(method, benchmark.dataset, fold)
    closed = replace(trial, fold=replace(fold, strangers=None))
    with_strangers, without = trial.test(trial.fit(), NO_WARP), closed.test(closed.fit(), NO_WARP)
    assert scored == [6 - borrowed]
    assert np.array_equal(with_strangers.ranking.ranks, without.ranking.ranks)


def test_a_new_test_warp_reuses_the_stored_fit_and_its_threshold(tmp_path):
    workspace, keys = Workspace(tmp_path), KEYS | {"methods": [PLAIN]}
    fill(workspace, [0], **keys | {"test_warp": [Warp(alpha=0)]})
    fill(workspace, [0], **keys)
    clean, warped = result_rows(workspace)
    assert clean["threshold_at_5"] == warped["threshold_at_5"] is not None
    assert clean["fit_seconds"] == warped["fit_seconds"]


def test_cllr_is_that_of_the_test_pairs_under_a_line_from_the_validation_pairs(tmp_path):
    workspace = Workspace(tmp_path)
    keys = {"dataset": KEYS["dataset"], "protocol": {"split": "writer", "folds": 2}}
    fill(workspace, **keys, methods=[PLAIN])
    benchmark = plan_of(workspace, **keys).benchmark
    trial = trial_of(StyleSvm(styles="none"), benchmark.dataset, fold := benchmark.split.folds[0])

    def pairs(model, rows):
        vectors = trial.method.embed(model, trial.parts.batch(rows))
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        pages, writers = trial.parts.corpus.pages[rows], trial.parts.corpus.writers[rows]
        cosines, same = vectors @ vectors.T, writers[:, None] == writers
        return cosines[same & (pages[:, None] != pages)], cosines[~same]

    # Two validation writers of three pages each.
    line = LikelihoodRatios.fit(*pairs(trial.fit_once(0)[0], fold.validation), (6, 9))
    expected = cllr(*map(line.log_ratios, pairs(trial.fit_once(1)[0], fold.test)))
    rows = result_rows(workspace)
    assert rows[0]["cllr"] == pytest.approx(expected, abs=1e-3)
    assert f"| {fmean(row['cllr'] for row in rows):.3f} |" in as_markdown(tables_of(workspace))
    assert rows[0]["named_at_5"] is None
