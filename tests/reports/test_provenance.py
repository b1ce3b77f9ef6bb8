"""The sweep, fingerprint and versions that the site publishes."""

import html
import re

import pytest

from tests.fitting import fill
from tests.reports.made_up import MadeUp
from tests.reports.sites import Site
from writerid_bench.config.loading import load_sweep
from writerid_bench.planning.plan import make_plan, record_of
from writerid_bench.reports.leaderboard.privacy import without_paths
from writerid_bench.trials.provenance import library_versions
from writerid_bench.workspace.workspace import Workspace


def test_the_published_sweep_plans_the_same_results_elsewhere(workspace, tmp_path):
    searched = {"method": "style_svm", "styles": "none", "C": {"loguniform": [0.1, 10]}}
    record = fill(
        workspace,
        methods=[searched],
        protocol={"folds": 2, "seed": 3},
        search={"algorithm": "random", "samples": 2, "seed": 7},
        test_conditions=[{"jpeg": 30}],
    )
    site = Site.of(workspace)
    page, (benchmark,) = site.text("index.html"), site.benchmarks
    (shown,) = re.findall("(?s)<pre.*?>(.*?)</pre>", page)
    (file := tmp_path / "reviewer.yaml").write_text(html.unescape(shown))
    again = record_of(make_plan(load_sweep(file), Workspace(tmp_path / "reviewer")))
    assert again.trials() == record.trials()

    (published,) = benchmark["sweeps"]
    (entry,) = published["sweep"]["methods"]
    assert (entry["C"], entry["refit"]) == (searched["C"], True)
    assert published["versions"] == {name: [it] for name, it in library_versions().items()}
    assert f"numpy {library_versions()['numpy']}" in page
    assert benchmark["fingerprint"] == record.benchmark.fingerprint
    assert f"<code>{record.benchmark.fingerprint}</code>" in page


def test_the_published_sweep_has_no_path_and_no_writer_s_name(workspace):
    paths = ["/home/secret one/a.pt", "secret.pt"]
    space = [{"test": 0.8, "backbone": path, "C": 3} for path in paths]
    record = MadeUp(workspace).sweep("s", {"a": space})
    dataset = {"format": "folder", "name": "my-set", "path": "/secret", "min_pages": 2}
    dataset |= {"writers": ["secret"], "pattern": "(?P<writer>secret)", "root": None}
    other = {"format": "iam", "unit": "lines", "path": "/secret", "writers": 5}
    resolved = {
        "name": "s",
        "dataset": dataset,
        "unlabelled": "/secret",
        "a_later_key": "secret",
        "protocol": {"split": "given", "file": "secret", "test_dataset": other},
        "methods": [{"method": "style_svm", "name": "a", "backbone": {"grid": paths}}],
    }
    record.model_copy(update={"resolved": resolved}).write(workspace.record_path("s"))
    site = Site.of(workspace)
    assert not any(b"secret" in content for content in site.files().values())

    sweep = site.benchmarks[0]["sweeps"][0]["sweep"]
    assert sweep["dataset"] == {
        **{"format": "folder", "name": "my-set", "path": "${MY_SET}", "min_pages": 2},
        **{"writers": "WITHHELD", "pattern": "WITHHELD"},
    }
    assert sweep["protocol"]["test_dataset"] == other | {"path": "${IAM_TEST}"}
    assert site.entries["a"]["folds"][0]["winner"] == "test=0.8 backbone=WITHHELD C=3"


@pytest.mark.parametrize("written", ["secret", {"grid": [None, "runs/secret", "secret.weights"]}])
@pytest.mark.parametrize("ran", [["/home/runs/secret", None], [None]])
def test_a_path_that_was_written_like_a_name_is_withheld(workspace, written, ran):
    space = [{"test": 0.8, "weights": each, "head": "svm"} for each in ran]
    record = MadeUp(workspace).sweep("s", {"a": space})
    entry = {"method": "style_svm", "name": "a", "weights": written, "head": "svm"}
    record.model_copy(update={"resolved": {"methods": [entry]}}).write(workspace.record_path("s"))
    site = Site.of(workspace)
    assert not any(b"secret" in content for content in site.files().values())
    (published,) = site.benchmarks[0]["sweeps"][0]["sweep"]["methods"]
    assert published["weights"] in ("WITHHELD", {"grid": [None, "WITHHELD", "WITHHELD"]})
    assert published["head"] == "svm"


def test_a_sweep_from_the_first_release_gives_what_its_record_has(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.8})
    site = Site.of(workspace)
    assert "did not record its entries" in site.text("index.html")
    assert site.entries["a"]["folds"][0]["params"] == {"refit": True, "test": 0.8}


@pytest.mark.parametrize(
    "text",
    ["/a", "~/a", "../a", "a/b/c", r"C:\a", "local-dir:/a", "https://a", "a/b.PT", "${A}"],
)
def test_a_path_is_withheld(text):
    assert without_paths({"weights": [text]}) == {"weights": ["WITHHELD"]}


@pytest.mark.parametrize("text", ["resnet18", "hf-hub:timm/resnet18.a1_in1k", "sweep/entry"])
def test_a_name_is_not_a_path(text):
    assert without_paths(text) == text
