"""Closed pipes, killed runs and read-only workspaces, with the installed command."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.end_to_end.program import Study
from tests.manual import ROOT
from writerid_bench.workspace.workspace import Workspace


@pytest.fixture
def closed():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_closed_pipes_lose_no_sweep(lab, closed):
    lab.write("a.yaml")
    lab.write("b.yaml", "y")
    Study(lab.folder).call("run", "a.yaml", "b.yaml", stdout=closed, stderr=closed)
    assert lab.ranked() == ["a/x", "b/y"]
    lab.gate()
    for words in (["--help"], ["results", "--samples", "--format", "csv"]):
        assert Study(lab.folder).call(*words, stdout=closed)[1] == ""
    Study(lab.folder).call("results", before=["sh", "-c", 'exec "$@" >&- 2>&-', "sh"])


def test_a_killed_run_fails_the_gate_and_a_live_one_does_not(lab):
    lab.write("a.yaml")
    lab.call("run", "a.yaml")
    with Study(lab.folder).start("run", "a.yaml") as process:
        assert process.stderr.readline().startswith("Reading")
        process.send_signal(signal.SIGSTOP)
        try:
            lab.gate()
            assert "is running" in lab.call("retire", "a", status=2)
        finally:
            process.kill()
    assert "did not finish" in lab.gate(status=1)


@pytest.mark.parametrize(("run", "gate", "job"), [(0, 0, 0), (0, 1, 1), (1, 0, 1), (2, 1, 2)])
def test_compose_s_job_always_writes_the_site_and_fails_with_either_step(tmp_path, run, gate, job):
    (program := tmp_path / "writerid-bench").write_text(
        "#!/bin/sh\ncase $1 in node) echo block forever; exec sleep 600;; "
        f"run) exit {run};; leaderboard) touch site; exit {gate};; esac"
    )
    program.chmod(0o755)
    command = [ROOT / "docker/nightly.sh", "head", "mlflow", "sweeps", "workspace", "site"]
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert subprocess.run(command, cwd=tmp_path, env=path).returncode == job
    assert (tmp_path / "site").exists()


def test_a_read_only_workspace_is_read_and_refuses_writers(lab):
    mount = 'mount --bind -o ro writerid-runs writerid-runs && exec "$@"'
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        pytest.skip("cannot make a read-only mount")
    uri = ["--tracking-uri", lab.new_server()]
    lab.write("a.yaml", "xy")
    lab.call("run", "a.yaml", *uri)
    shutil.rmtree(Workspace(Path("writerid-runs")).images)
    study = Study(lab.folder)
    for words in (
        ["results"],
        ["compare", "x", "y"],
        ["leaderboard", "--out", "site", "--fail-on-regression"],
        ["leaderboard", "--out", "site", *uri],
        ["run", "a.yaml", "--dry-run"],
    ):
        assert study.call(*words, before=read_only)[0]
    for words in (["run", "a.yaml"], ["retire", "a"], ["leaderboard"], ["data", "check", "a.yaml"]):
        assert "read-only" in study.call(*words, before=read_only, status=2)[1].lower()
    code = "import writerid_bench as wb; print(len(wb.load_results())); wb.run_sweep('a.yaml')"
    python = subprocess.run(
        [*read_only, sys.executable, "-c", code], capture_output=True, text=True
    )
    assert (python.stdout, "InputError: The workspace" in python.stderr) == ("6\n", True)
