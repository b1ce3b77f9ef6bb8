import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.folders import write_ahawp, write_manifest
from writerid_bench.cli.app import app
from writerid_bench.data.formats.errors import reason_for
from writerid_bench.errors import InputError

METHODS = "methods: [{method: style_svm}]"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("AHAWP", raising=False)
    (tmp_path / "sweep.yaml").write_text(
        f"dataset: {{format: manifest, path: scans/labels.csv}}\n{METHODS}"
    )
    return lambda *words: CliRunner().invoke(app, ["data", *words])


@pytest.fixture
def manifest(tmp_path):
    return write_manifest(tmp_path / "scans")


def facts(data, *words):
    return json.loads(data("check", *words, "--format", "json").stdout)


def refusal(result):
    assert isinstance(result.exception, InputError)
    return str(result.exception)


def test_check_counts_the_data_and_lists_what_is_left_out(data, manifest):
    (manifest.parent / "0/0/0.png").write_bytes(b"")
    Image.new("L", (50, 50), 255).save(manifest.parent / "0/0/1.png")
    found = facts(data, "sweep.yaml")
    assert (found["samples"], found["writers"], found["pages"]) == (22, 3, 6)
    assert found["skipped"] == [
        {"path": "0/0/0.png", "reason": reason_for(b"")},
        {"path": "0/0/1.png", "reason": "blank image"},
    ]
    assert found["spread"]["samples_per_writer"] == {"least": 6, "median": 8, "most": 8}
    assert found["by_length"] == {"4": 22}
    with Image.open(found["contact_sheet"]) as sheet:
        assert sheet.convert("L").crop((0, 30, sheet.width, 60)).getextrema()[0] < 150
    assert "1 blank image: 0/0/1.png" in data("check", "sweep.yaml").stdout


def test_check_shows_pages_and_duplicates_shared_across_a_split(data, manifest):
    header, *rows = manifest.read_text().split()
    parts = [f"{row},{'test' if '3.png' in row else 'train'}" for row in rows]
    manifest.write_text("\n".join([f"{header},split", *parts]))
    shutil.copy(manifest.parent / "0/0/0.png", manifest.parent / "0/0/3.png")
    found = facts(data, "sweep.yaml", "--set", "protocol.split=given")
    assert [fold["shared_pages"] for fold in found["split"]["folds"]] == [5]
    assert found["duplicates"] == [
        {"paths": ["0/0/0.png", "0/0/3.png"], "writers": ["0"], "across_own_split": True}
    ]


@pytest.mark.parametrize("lost", [13, 24])
def test_check_reports_on_a_dataset_that_run_refuses(data, manifest, lost):
    for file in sorted(manifest.parent.rglob("*.png"))[:lost]:
        file.unlink()
    assert len(facts(data, "sweep.yaml")["skipped"]) == lost
    result = data("check", "sweep.yaml")
    assert f"{lost} no such file" in result.stdout
    assert f"Only {24 - lost} of the 24" in refusal(result)


def test_check_reports_on_data_that_cannot_be_split(data, manifest):
    found = facts(data, "sweep.yaml", "--set", "protocol.folds=3")
    assert (found["samples"], found["split"]) == (24, None)
    assert "`protocol: {split: page}` fits" in found["refusal"]


@pytest.mark.parametrize("option", ["--sheet", "--workspace"])
def test_check_never_writes_into_the_dataset(data, manifest, option):
    folder = "dataset={format: folder, path: scans}"
    assert option in refusal(data("check", "sweep.yaml", "--set", folder, option, "scans/new"))
    assert not (manifest.parent / "new").exists()


def test_check_imports_neither_torch_nor_ray(data, manifest):
    script = (
        "import sys; from writerid_bench.cli.app import app;"
        "app(['data', 'check', 'sweep.yaml'], standalone_mode=False);"
        "sys.exit(bool({'torch', 'ray', 'mlflow'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_an_exported_split_loads_back_as_a_split_and_as_a_manifest(data, manifest):
    exported = data("split", "sweep.yaml").stdout
    assert exported.startswith("path,writer,page,text,fold_0,fold_1\n0/0/0.png,0,0,hand,")
    manifest.with_name("folds.csv").write_text(exported)
    as_split = ["--set", "protocol={split: given, file: scans/folds.csv}"]
    as_manifest = ["--set", "protocol.split=given", "--set", "dataset.path=scans/folds.csv"]
    assert data("split", "sweep.yaml", *as_split).stdout == exported
    assert data("split", "sweep.yaml", *as_manifest).stdout == exported


def test_a_dataset_is_located_once_and_a_partial_copy_says_so(data, tmp_path, monkeypatch):
    assert "data locate ahawp FOLDER" in refusal(data("check", "ahawp-page"))
    assert "There is no" in refusal(data("locate", "ahawp", "arabic"))
    data("locate", "ahawp", write_ahawp(tmp_path / "arabic").name)
    assert str(tmp_path / "arabic") in data("locate").stdout
    assert "3 of 82 writers" in facts(data, "ahawp-closed")["shortfall"]
    monkeypatch.setenv("AHAWP", "/elsewhere")
    assert "no folder /elsewhere" in refusal(data("check", "ahawp-page"))


def test_benchmarks_are_listed_with_terms_and_figures(data):
    listed = data("benchmarks").stdout
    assert "85.20  LDA styles + angles + SVM" in listed
    assert "terms: Non-commercial research" in listed


def test_check_lists_near_copies(data, manifest):
    Image.open(manifest.parent / "0/0/0.png").save(manifest.parent / "0/1/again.jpg")
    manifest.write_text(manifest.read_text() + "0/1/again.jpg,0,1,hand\n")
    (group,) = facts(data, "sweep.yaml")["near_copies"]
    assert group["paths"] == ["0/0/0.png", "0/1/again.jpg"]
    assert "0/0/0.png, 0/1/again.jpg" in data("check", "sweep.yaml").stdout
