"""Output folders and workspaces under edits, kills, pruning and read-only mounts."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.cli.test_cache import cache
from tests.end_to_end.program import Study
from tests.fitting import fill
from writerid_bench.cli.export import export
from writerid_bench.cli.report import report
from writerid_bench.errors import InputError
from writerid_bench.output_folders import CONTENTS, written_folder
from writerid_bench.workspace.locks import pruning, using
from writerid_bench.workspace.workspace import Workspace

CONTROL = [{"method": "pen_and_paper"}]
PART = f".{'0' * 32}.part"
KILLED = """
import os, sys
from pathlib import Path
from writerid_bench.output_folders import written_folder
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.locks import using

root, out, moment = sys.argv[1:]
with using(Workspace(Path(root)), Path(out)), written_folder(Path(out), "model") as scratch:
    (scratch / "arrays").write_text("second")
    if moment == "writing":
        os.kill(os.getpid(), 9)
    replace = Path.replace
    Path.replace = lambda a, b: os.kill(os.getpid(), 9) if a == scratch else replace(a, b)
"""


def write(out, content="first"):
    with written_folder(out, "model") as scratch:
        (scratch / "arrays").write_text(content)
    return out / "arrays"


@pytest.mark.parametrize("change", ["edit", "folder", "link"])
def test_what_took_the_place_of_one_of_our_files_is_kept(change, tmp_path):
    file = write(out := tmp_path / "out")
    moved = file.rename(tmp_path / "moved")
    if change == "edit":
        file.write_text("mine!")
    elif change == "folder":
        (file / "notes").mkdir(parents=True)
    else:
        file.symlink_to(moved)
    with pytest.raises(InputError, match="holds arrays, which has changed"):
        written_folder(out, "model")


def test_the_first_release_s_folder_is_replaced_unless_a_file_is_newer(tmp_path):
    file = write(out := tmp_path / "out")
    (out / CONTENTS).write_text(json.dumps({"format": 1, "kind": "model", "files": ["arrays"]}))
    written = file.stat().st_mtime
    os.utime(file, (written + 60, written + 60))
    with pytest.raises(InputError, match="has changed"):
        written_folder(out, "model")
    os.utime(file, (written, written))
    assert write(out, "second").read_text() == "second"


@pytest.mark.parametrize("moment", ["writing", "swapping"])
@pytest.mark.parametrize("following", ["cache", "another output"])
def test_the_next_command_clears_up_after_a_killed_one(moment, following, workspace, tmp_path):
    workspace.create()
    file = write(out := tmp_path / "exports/out")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, workspace.root, out, moment], check=False
    )
    assert killed.returncode == -9
    assert list(out.parent.glob(".*/new/arrays"))
    if following == "cache":
        cache(workspace)
    else:
        write(out.with_name("other"))
    assert not list(out.parent.glob(".*"))
    assert file.read_text() == "first"


def test_a_live_command_s_files_are_left_alone(workspace, tmp_path):
    fill(workspace, [])
    parts = [workspace.images / PART, workspace.record_path("small").with_name(PART)]
    with using(workspace, out := tmp_path / "out"), written_folder(out, "model") as scratch:
        for file in (scratch / "arrays", *parts):
            file.write_text("live")
        write(tmp_path / "other")
        cache(workspace)
        assert all(part.exists() for part in parts)
    assert (out / "arrays").read_text() == "live"
    cache(workspace)
    assert not any(part.exists() for part in parts)


@pytest.mark.parametrize("command", [export, report])
def test_at_work_a_command_has_written_nothing_and_bars_pruning(
    command, workspace, tmp_path, monkeypatch
):
    def prune(*_):
        assert list(tmp_path.iterdir()) == [workspace.root]
        cache(workspace, "--prune")

    fill(workspace, {0}, methods=CONTROL)
    monkeypatch.setattr("writerid_bench.inference.export.train_model", prune)
    monkeypatch.setattr("writerid_bench.reports.figures.report_data.ReportData.__init__", prune)
    with pytest.raises(InputError, match="is running"):
        command("pen_and_paper", tmp_path / "new/out", workspace=workspace.root)
    assert list(workspace.images.iterdir())


def test_a_command_waits_for_a_prune_to_end(workspace):
    def command():
        with using(workspace):
            order.append("command")

    order = []
    workspace.create()
    with ThreadPoolExecutor() as pool:
        with pruning(workspace):
            wait([started := pool.submit(command)], timeout=0.3)
            order.append("prune")
        started.result()
    assert order == ["prune", "command"]


def test_a_user_s_lock_file_in_the_workspace_is_left_whole(workspace):
    workspace.create()
    workspace.drivers.mkdir()
    (lock := workspace.drivers / "yarn.lock").write_text("mine")
    cache(workspace, "--prune")
    assert lock.read_text() == "mine"


def test_a_read_only_workspace_gives_what_it_can(tmp_path):
    study = Study(tmp_path)
    fill(workspace := Workspace(study.workspace), {0}, methods=CONTROL)
    mount = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    before = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(workspace.root)]
    if not shutil.which("unshare") or subprocess.run([*before, "true"], check=False).returncode:
        pytest.skip("This user cannot mount a folder read-only")

    def call(*words, status=0):
        return "".join(study.call(*words, before=before, status=status))

    assert "decoded images" in call("cache")
    assert "needs write access" in call("cache", "--prune", status=2)
    call("export", "pen_and_paper", "--out", "model")
    assert (tmp_path / "model/model.json").is_file()
    assert "is read-only" in call("report", "--out", "report")
    assert (tmp_path / "report/index.html").is_file()
    assert "is read-only. Change --out" in call("report", status=2)
    cache(workspace, "--prune")
    assert "decoded again" in call("export", "pen_and_paper", "--out", "model", status=2)
