"""Summarising, filtering and sorting with `results`."""

import csv
import json
from statistics import stdev

import pytest

from tests.reports.made_up import STRONG, MadeUp, samples_of, share
from tests.reports.sites import printed
from writerid_bench.errors import InputError
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.workspace.workspace import Workspace

SPACE = [{"test": test, "topics": topics} for topics, test in ((5, 0.5), (20, 0.9), (10, 0.7))]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("results") / "workspace")
    MadeUp(workspace).sweep("s", {"a": SPACE}, [NO_WARP, STRONG], seeds=[0, 1, 2])
    MadeUp(workspace).sweep("t", {"007": 0.8})
    return workspace


def rows(workspace, *words):
    return json.loads(printed(workspace, "results", *words, "--format", "json"))


def test_a_configuration_s_row_pools_its_folds_and_seeds(study):
    found = rows(study, "--by", "configuration", "--where", "sweep=s")
    configurations = study.records()[0].entries[0].configurations
    tested = [(each.trials, warp) for each in configurations for warp in (0, 1)]
    for row, (trials, warp) in zip(found, tested, strict=True):
        samples = samples_of(study, trials, warp)
        seeds = [samples_of(study, [t for t in trials if t.seed == s], warp) for s in range(3)]
        validation = share(samples_of(study, trials, tested=False))
        assert [row[key] for key in ("top1", "top5", "top1_seed_sd", "val_top1")] == pytest.approx(
            [share(samples), share(samples, 5), stdev(map(share, seeds)), validation]
        )
        assert row["top1_low"] < row["top1"] < row["top1_high"]
        assert (row["n_test"], row["folds"], row["seeds"], row["fit_seconds"]) == (400, 2, 3, 12)
    marks = [(row["folds_won"], row["recommended"]) for row in found[::2]]
    assert marks == [(0, False), (2, True), (0, False)]


def test_an_unfinished_configuration_says_so(workspace):
    record = MadeUp(workspace).sweep("s", {"a": 0.8})
    workspace.result_path(record.trials()[0].results[0]).unlink()
    entry, control = rows(workspace, "--by", "configuration", "--controls")
    assert (entry["folds"], entry["complete"], control["complete"]) == (1, False, True)
    assert "incomplete, seed SD unmeasured" in printed(workspace, "results", "--by=configuration")


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        (["entry=007"], 2),
        (["entry!=007", "fold=0", "seed=1"], 6),
        (["params.topics>=10", "test_warp.alpha=0"], 12),
        (["params.topics<1e1"], 12),
        (["selected=true", "test_warp.sigma=null"], 8),
        (["top1>1"], 0),
    ],
)
def test_filters_keep_the_rows_that_pass_them_all(study, filters, count):
    assert len(rows(study, *(f"--where={each}" for each in filters))) == count


def test_rows_are_sorted_by_each_field_in_turn_with_blanks_last(study):
    def order(*fields):
        found = rows(study, "--by", "configuration", *(w for it in fields for w in ("--sort", it)))
        return [(row["params"].get("topics"), row["test_warp"]["alpha"]) for row in found]

    assert order("params.topics")[::2] == [(5, 0), (10, 0), (20, 0), (None, 0)]
    assert order("-params.topics")[::2] == [(20, 0), (10, 0), (5, 0), (None, 0)]
    assert order("test_warp.alpha", "-top1")[:4] == [(20, 0), (None, 0), (10, 0), (5, 0)]


def test_every_format_takes_the_same_options(study):
    words = ["results", "--by", "configuration", "--where", "top1>0.75", "--sort", "top1"]
    lines = csv.DictReader(printed(study, *words, "--format", "csv").splitlines())
    assert [line["entry"] for line in lines] == ["007", "a"]
    assert "topics=20" in printed(study, *words)
    assert printed(study, "results", "--sort", "top1").count(" on made up") == 2
    assert len(rows(study, "--samples", "--where", "entry=007", "--where", "fold=1")) == 200


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--where", "params.topic=5"], "Did you mean 'params.topics'"),
        (["--sort", "-top_1"], "Did you mean 'top1'"),
        (["--where", "top1"], "Quote it"),
        (["--where", "top1>high"], "needs a number"),
        (["--by", "configuration", "--where", "seed=0"], "Did you mean 'seeds'"),
        (["--by", "configuration", "--samples"], "Leave out --by"),
    ],
)
def test_a_mistake_is_named(study, words, message):
    with pytest.raises(InputError, match=message):
        rows(study, *words)
