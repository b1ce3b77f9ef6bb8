"""The commands that need no Ray."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.fitting import SMALL, TINY_ENCODER, fill
from tests.folders import write_iam
from writerid_bench.cli.app import app
from writerid_bench.config.loading import load_sweep
from writerid_bench.errors import InputError
from writerid_bench.methods.registry import METHODS

REFERENCE = Path(__file__).parents[2] / "docs/parameters.md"


@pytest.fixture
def command(workspace):
    def command(*words):
        words = [*map(str, words), "--workspace", str(workspace.root)]
        outcome = CliRunner().invoke(app, words, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.stdout

    return command


def test_help_imports_no_heavy_library():
    code = "import sys, writerid_bench.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "ray", "mlflow", "torch"} & set(loaded)


def test_a_command_that_has_loaded_a_network_exits_without_warnings():
    code = "import timm; from writerid_bench.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_init_writes_a_sweep_that_plans_and_never_overwrites(command, workspace, tmp_path):
    command("init", tmp_path / "new.yaml")
    shown = command("run", tmp_path / "new.yaml", "--dry-run", "--folds", "0,2")
    assert "12 trials, 48 results: 0 trials cached, 12 to run" in shown
    assert "synthetic" in shown
    assert not workspace.root.exists()
    with pytest.raises(InputError, match="exists"):
        command("init", tmp_path / "new.yaml")


@pytest.mark.parametrize("file", ["sweep.yaml", "a: #b.yaml", "دراسة.yaml"])
def test_init_gives_each_study_its_own_name(command, tmp_path, file):
    names = set()
    for source in ("starter", "demo"):
        (folder := tmp_path / f"secret-{source}").mkdir()
        command("init", folder / file, "--from", source)
        names.add(load_sweep(folder / file).name)
    assert [name[:-7] for name in names] == [Path(file).stem] * 2


def test_a_dry_run_counts_what_is_cached(command, workspace, tmp_path):
    fill(workspace, folds=[1], dataset={"format": "synthetic", "writers": 3})
    (tmp_path / "s.yaml").write_text(
        "{dataset: {format: synthetic, writers: 3}, methods: [method: style_svm]}"
    )
    assert "1 trials cached, 4 to run" in command("run", tmp_path / "s.yaml", "--dry-run")


@pytest.mark.parametrize("folds", ["5", "a", "", "-1"])
def test_folds_that_do_not_exist_are_refused(command, folds):
    with pytest.raises(InputError, match="--folds"):
        command("run", "starter", "--dry-run", "--folds", folds)


def test_methods_lists_every_parameter(command):
    described = json.loads(command("methods", "--format", "json"))
    for name, method in METHODS.items():
        assert set(described[name]["properties"]) == set(method.model_fields)
        assert name in command("methods")


def test_the_reference_page_is_current(command):
    assert command("methods", "--format", "markdown").strip() in REFERENCE.read_text(), "make docs"


def test_schema_is_json(command):
    assert json.loads(command("schema"))["required"] == ["methods"]


def test_results_needs_a_workspace(command):
    with pytest.raises(InputError, match="no workspace"):
        command("results")


def test_users_text_stays_text(command, workspace, tmp_path):
    texts = ["=1+1", "[red]x", "\x1b[2J", "-", "a|long|line|of|words"]
    dataset = {
        "format": "iam",
        "path": write_iam(tmp_path / "iam", "lines", texts),
        "unit": "lines",
    }
    fill(workspace, dataset=dataset, methods=[{"method": "style_svm", "name": "@me [/x]"}])

    rows = list(csv.DictReader(io.StringIO(command("results", "--samples", "--format", "csv"))))
    assert {row["text"] for row in rows} == {
        "'=1+1",
        "[red]x",
        "\x1b[2J",
        "-",
        "a long line of words",
    }
    assert "'@me [/x]" in command("results", "--format", "csv")
    assert json.loads(command("results", "--samples", "--format", "json"))[0]["text"] == "=1+1"
    assert "@me [/x]" in command("results")
    table = command("results", "--samples")
    assert "[red]x" in table
    assert "\x1b" not in table
    assert list(json.loads(command("results", "--format", "json"))[0]["by_length"]) == [
        "0-9",
        "10-19",
    ]


def test_a_dry_run_says_which_sweep_awaits_an_earlier_one_s_model(command, tmp_path):
    for name, start in (("a", None), ("b", "a/diffusion_encoder")):
        entry = {"method": "diffusion_encoder", **TINY_ENCODER, "init_from": start}
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"dataset": SMALL, "methods": [entry]}))
    shown = command("run", tmp_path / "a.yaml", tmp_path / "b.yaml", "--dry-run")
    assert "3 to run" in shown
    assert "b cannot be planned yet" in shown
