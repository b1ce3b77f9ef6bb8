import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.reports.made_up import MadeUp
from tests.reports.sites import TABLES, Site
from tests.tracking.mirrors import client_of, update
from writerid_bench.cli.app import app
from writerid_bench.errors import InputError
from writerid_bench.workspace.workspace import Workspace


def leaderboard(workspace, *words):
    words = ["leaderboard", *map(str, words), "--workspace", str(workspace.root)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_regression_exits_1_on_request_and_is_published_all_the_same(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.9})
    assert leaderboard(workspace, "--fail-on-regression").exit_code == 0
    MadeUp(workspace).sweep("s", {"a": 0.5})
    outcome = leaderboard(workspace, "--fail-on-regression")
    assert (outcome.exit_code, "regression" in outcome.stdout) == (1, True)
    assert Site(workspace.root / "leaderboard", []).entries["a"]["top1"] < 0.7
    assert leaderboard(workspace).exit_code == 0


def test_a_workspace_without_sweeps_replaces_nothing(workspace, tmp_path):
    workspace.create()
    with pytest.raises(InputError, match="no sweep"):
        leaderboard(workspace, "--out", tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_regenerating_imports_no_heavy_library(workspace):
    MadeUp(workspace).sweep("s", {"a": 0.9})
    code = (
        "import sys; from writerid_bench.cli.app import app;"
        "app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, "leaderboard", "--workspace", workspace.root]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "jinja2" in loaded
    assert not {"torch", "ray", "mlflow", "matplotlib", "sklearn"} & loaded


def test_only_the_workspace_s_own_page_links_to_loopback(workspace, tmp_path):
    update(MadeUp(workspace).sweep("s", {"a": 0.9}), workspace)
    leaderboard(workspace)
    own = Site(workspace.root / "leaderboard", []).text("index.html")
    assert own.count('href="http://127.0.0.1:5000/#/experiments/1/runs') == 2
    leaderboard(workspace, "--out", tmp_path / "site")
    published = Site(tmp_path / "site", [])
    assert not any(b"127.0.0.1" in content for content in published.files().values())
    assert "writerid-bench ui SWEEP/ENTRY" in published.text("index.html")


def test_mlflow_alone_gives_the_same_tables_and_continues_the_history(workspace, tmp_path):
    site, elsewhere = Site(tmp_path / "site", []), Workspace(tmp_path / "elsewhere")
    update(MadeUp(workspace).sweep("s", {"a": 0.9, "b": 0.7}), workspace)
    leaderboard(workspace, "--out", site.path, "--mlflow-url", "https://mlflow.example.org")
    assert "https://mlflow.example.org/#/experiments/1/runs" in site.text("index.html")
    local, client = site.files(), client_of(workspace)

    MadeUp(elsewhere).sweep("not on the server", {"c": 0.8})
    shared = ["--out", site.path, "--tracking-uri", client.tracking_uri, "--fail-on-regression"]
    assert leaderboard(elsewhere, *shared).exit_code == 0
    assert [site.files()[name] for name in TABLES] == [local[name] for name in TABLES]

    update(MadeUp(workspace).sweep("s", {"a": 0.5, "b": 0.7}), workspace)
    assert leaderboard(elsewhere, *shared).exit_code == 1

    update(MadeUp(workspace).sweep("t", {"d": 0.6}), workspace)
    client.delete_run(client.search_runs(["1"], "run_name = 's'")[0].info.run_id)
    leaderboard(elsewhere, *shared)
    assert list(site.entries) == ["d"]
