"""Two studies never share a name, and one study keeps its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from writerid_bench import run_sweep
from writerid_bench.workspace.cache_pruning import prunable_files
from writerid_bench.workspace.workspace import Workspace

A, B = "secret-a/sweep.yaml", "secret-b/sweep.yaml"
BOTH = ["sweep-2/y", "sweep/x"]


@pytest.mark.parametrize("keys", [{}, {"name": "sweep"}])
@pytest.mark.parametrize("commands", [[[A], [B]], [[A, B, A]]])
def test_two_studies_of_one_name_both_survive(lab, keys, commands):
    lab.write(A, **keys)
    lab.write(B, "y", **keys)
    for files in [*commands, [B], [B, A]]:
        lab.call("run", *files)
    assert lab.ranked() == BOTH
    assert not prunable_files(Workspace(Path("writerid-runs")), ())["unlisted"]
    assert "secret" not in lab.published()

    lab.call("retire", "sweep")
    lab.call("run", B)
    assert lab.ranked() == ["sweep-2/y"]


def test_an_edit_of_one_of_two_equal_files_spares_the_other_s_winners(lab):
    lab.write(A)
    lab.write(B)
    lab.call("run", A)
    lab.call("run", B)
    lab.write(A, "y")
    lab.call("run", A)
    assert lab.ranked() == ["sweep-2/x", "sweep/y"]
    assert not prunable_files(Workspace(Path("writerid-runs")), ())["unlisted"]


def test_equal_files_in_two_workspaces_are_one_sweep_on_a_server(lab):
    uri = ["--tracking-uri", lab.new_server()]
    lab.write(A)
    lab.write(B)
    lab.call("run", A, *uri)
    second = ["--workspace", lab.new_workspace("second").root]
    for _ in range(2):
        lab.call("run", B, *second, *uri)
    assert lab.ranked(*uri) == ["sweep/x"]


def test_a_file_with_other_scans_is_no_moved_study(lab):
    lab.write(A)
    lab.write(B)
    lab.call("run", A)
    Path(A).unlink()
    assert "sweep on" in lab.call("run", B, "--dry-run")
    next(Path("secret-b").rglob("*.png")).unlink()
    assert "sweep-2 on" in lab.call("run", B, "--dry-run")


def test_a_folder_s_name_may_be_any_bytes(lab):
    lab.write(A)
    (folder := Path(os.fsdecode(b"caf\xe9 50%41"))).mkdir()
    for entries in "xy":
        lab.write(
            A,
            entries,
            dataset=json.loads(Path(A).read_text())["dataset"] | {"path": "../secret-a/scans"},
        )
        lab.call("run", shutil.copy(A, folder))
    assert lab.ranked() == ["sweep/y"]


def test_python_keeps_files_and_mappings_apart(lab):
    lab.write(A)
    lab.write("sweep.yaml", "y")
    mapping = json.loads(Path("sweep.yaml").read_text()) | {"name": "sweep"}
    names = [set(run_sweep(each, quiet=True).sweep) for each in (A, mapping, A, mapping)]
    assert names == [{"sweep"}, {"sweep-2"}] * 2


def test_two_workspaces_on_one_server_keep_their_studies_apart(lab):
    uri = ["--tracking-uri", lab.new_server()]
    lab.write(A)
    lab.write(B, "y")
    for file in (A, B):
        lab.new_workspace(Path(file).with_name("runs"))
    # It has its name in its own workspace before the server knows of it.
    lab.call("run", B, "--workspace", "secret-b/runs")
    for file in (A, B, A, B):
        lab.call("run", file, "--workspace", Path(file).with_name("runs"), *uri)
    assert lab.ranked(*uri) == BOTH
    assert lab.ranked("--workspace", "secret-b/runs") == ["sweep-2/y"]

    # A fresh checkout, with a fresh workspace.
    shutil.rmtree("secret-b")
    lab.write("job/sweep.yaml", "yx")
    lab.call("run", "job/sweep.yaml", *uri)
    assert lab.ranked(*uri) == ["sweep-2/x", *BOTH]

    Path("secret-a").rename("moved")
    lab.write("moved/sweep.yaml", "y")
    lab.call("run", "moved/sweep.yaml", "--workspace", "moved/runs", *uri)
    assert lab.ranked(*uri) == ["sweep-2/x", "sweep-2/y", "sweep/y"]


def test_an_edited_or_moved_study_resumes(lab, monkeypatch):
    lab.write(A, "y")
    lab.call("run", A)
    lab.write(A, "x")
    lab.call("run", A)
    assert lab.ranked() == ["sweep/x"]

    Path("secret-a").rename("renamed")
    lab.write("renamed/sweep.yaml", "xy")
    lab.call("run", "renamed/sweep.yaml")
    assert lab.ranked() == ["sweep/x", "sweep/y"]

    monkeypatch.chdir(shutil.copytree(lab.folder, lab.folder.with_name("copy")))
    lab.write("renamed/sweep.yaml", "y")
    lab.call("run", "renamed/sweep.yaml")
    assert lab.ranked() == ["sweep/y"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_another_checkout_of_a_repository_resumes(lab):
    for file, entries in ((A, "x"), (B, "y")):
        lab.write(file, entries)
        remote = f"https://job:{entries}@git.invalid/study"
        for words in (["init"], ["remote", "add", "origin", remote], ["add", "sweep.yaml"]):
            subprocess.run(["git", *words], cwd=Path(file).parent, check=True, capture_output=True)
        lab.call("run", file)
    assert lab.ranked() == ["sweep/y"]


def test_a_record_from_before_attempts_stays_with_its_study(lab):
    lab.write(A)
    lab.write(B, "y", protocl={})
    lab.call("run", A)
    shutil.rmtree("writerid-runs/attempts")
    lab.call("run", B, status=2)
    lab.write(B, "y")
    lab.call("run", B)
    lab.call("run", A)
    assert lab.ranked() == BOTH
    lab.gate()


def test_a_sweep_never_starts_from_another_study_s_model(lab):
    lab.write(A)
    lab.write(B, "y")
    lab.call("run", A, B)
    entry = {"method": "diffusion_encoder", "backbone": "test_resnet", "init_from": "sweep/y"}
    lab.write("secret-b/tuned.yaml", methods=[entry])
    assert "runs as 'sweep-2'" in lab.call("run", "secret-b/tuned.yaml", status=2)
