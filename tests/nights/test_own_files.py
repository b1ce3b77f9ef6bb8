"""The site and the workspace take none of the user's files, and leave none of their own behind."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from writerid_bench.errors import InputError
from writerid_bench.workspace.locks import pruning
from writerid_bench.workspace.workspace import Workspace

KILLED = """
import os, sys
from pathlib import Path
from writerid_bench.cli.app import app
from writerid_bench.workspace.workspace import Workspace

method, name, read_only, *words = sys.argv[1:]
original = getattr(Path, method)

def kill(path, *arguments, **options):
    if name in (path.name, getattr(arguments[0], "name", None)):
        os.kill(os.getpid(), 9)
    return original(path, *arguments, **options)

setattr(Path, method, kill)
if read_only:
    Workspace.read_only = property(lambda self: self.root.name == read_only)
app(["leaderboard", "--out=site", *words])
"""


def killed(method, name, *words, read_only="", **environment):
    """Runs `leaderboard` until it calls that method of Path on a file of that name."""
    command = [sys.executable, "-c", KILLED, method, name, read_only, *words]
    assert subprocess.run(command, env=os.environ | environment).returncode == -signal.SIGKILL


@pytest.fixture
def site(lab):
    lab.write("a.yaml")
    lab.call("run", "a.yaml")
    lab.gate()
    return Path("site")


@pytest.mark.parametrize("released", [False, True])
def test_an_edited_file_of_the_site_is_not_replaced(lab, site, released):
    def as_released():
        history = json.loads((site / "history.json").read_text())
        del history["checksums"]
        (site / "history.json").write_text(json.dumps(history))
        (site / "history.csv").unlink()

    if released:
        as_released()
        lab.gate()
        as_released()
        os.utime(site / "history.json", (0, 0))
        for file in site.glob("leaderboard.*"):
            os.utime(file, (0, 0))
    (site / "index.html").write_text("mine")
    before = lab.published()
    assert "index.html has changed" in lab.gate(status=2)
    assert lab.published() == before
    (site / "index.html").rename(site / "mine.html")
    lab.gate()
    assert "Leaderboard" in (site / "index.html").read_text().title()
    assert (site / "mine.html").read_text() == "mine"


@pytest.mark.parametrize("step", ["write_text", "replace"])
def test_a_killed_leaderboard_leaves_nothing_for_good_and_stops_no_night(lab, site, step):
    if step == "replace":
        (site / "CNAME").touch()
    lab.write("a.yaml", "xy")
    lab.call("run", "a.yaml")
    killed(step, "leaderboard.csv")
    assert list(lab.folder.rglob(".writerid-bench-*"))
    assert lab.ranked() == ["a/x", "a/y"]
    assert not [*lab.folder.glob(".*"), *site.glob(".*")]


def test_a_killed_copy_of_a_server_is_deleted_by_the_next(lab, tmp_path, monkeypatch):
    uri = ["--tracking-uri", lab.new_server()]
    lab.write("a.yaml")
    lab.call("run", "a.yaml", *uri)
    (temporary := tmp_path / "temporary").mkdir()
    killed("write_text", "index.html", *uri, read_only="writerid-runs", TMPDIR=str(temporary))
    assert list(temporary.rglob("*.parquet"))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    monkeypatch.setattr(Workspace, "read_only", property(lambda it: it.root.parent == lab.folder))
    assert lab.ranked(*uri) == ["a/x"]
    assert not list(temporary.rglob("*.parquet"))


def test_pruning_cannot_start_under_a_leaderboard(lab, site, monkeypatch):
    def prune(workspace, *arguments):
        with pytest.raises(InputError, match="Prune when"), pruning(workspace):
            pass
        return []

    monkeypatch.setattr("writerid_bench.reports.leaderboard.site.regenerate", prune)
    assert "No score has moved" in lab.gate()


def test_a_folder_with_the_user_s_mlflow_store_is_no_workspace(lab):
    lab.write("a.yaml")
    Path("mlflow.db").write_text("mine")
    before = set(lab.folder.iterdir())
    assert "would change your" in lab.call("run", "a.yaml", "--workspace=.", status=2)
    assert set(lab.folder.iterdir()) == before


def test_a_workspace_that_lost_its_marker_carries_on(lab, site):
    Path("writerid-runs/workspace.json").unlink()
    lab.call("run", "a.yaml")
    lab.gate()


def test_the_user_s_files_among_the_records_are_passed_over(lab, site):
    lab.write("writerid-runs/sweeps/b.yaml")
    Path("writerid-runs/sweeps/grid.json").write_text("[1]")
    lab.call("run", "writerid-runs/sweeps/b.yaml")
    lab.call("cache", "--prune-unlisted")
    assert lab.ranked() == ["a/x", "b/x"]
    assert Path("writerid-runs/sweeps/grid.json").read_text() == "[1]"


@pytest.mark.parametrize("content", ['{"projects": {}}', "[]", '{"format": "nx"}', "// mine"])
def test_another_program_s_marker_is_named_as_such(tmp_path, content):
    (tmp_path / "workspace.json").write_text(content)
    with pytest.raises(InputError, match="another program's file"):
        Workspace(tmp_path)
