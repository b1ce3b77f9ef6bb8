"""Runs whose results are all cached, and which therefore start no Ray."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import cv2
import pytest
from typer.testing import CliRunner

from tests.fitting import fill
from tests.inference.exporting import new_page
from tests.tracking.mirrors import client_of
from writerid_bench.cli.app import app
from writerid_bench.errors import InputError
from writerid_bench.workspace.workspace import Workspace

SCANS = {"format": "folder", "path": "scans", "pattern": "(?P<writer>[^/]+)/(?P<page>[^/]+)/"}
ENTRIES = {name: {"method": "style_svm", "name": name, "C": C} for name, C in (("x", 1), ("y", 9))}


@dataclass
class Lab:
    """The current folder, with the default workspace."""

    folder: Path
    template: Path

    def write(self, file, entries="x", **keys):
        """A sweep file, with scans beside it."""
        shutil.copytree(self.template / "scans", Path(file).parent / "scans", dirs_exist_ok=True)
        sweep = {"dataset": SCANS, "methods": [ENTRIES[name] for name in entries]} | keys
        Path(file).write_text(json.dumps(sweep))

    def new_workspace(self, place):
        return Workspace(shutil.copytree(self.template / "writerid-runs", Path(place)))

    def new_server(self):
        (folder := self.folder / "server").mkdir()
        return f"sqlite:///{shutil.copy(self.template / 'writerid-runs/mlflow.db', folder)}"

    def call(self, *words, status=0):
        outcome = CliRunner().invoke(app, list(map(str, words)))
        if isinstance(outcome.exception, InputError):
            assert status == 2, outcome.exception
            return outcome.output + str(outcome.exception)
        if outcome.exception and not isinstance(outcome.exception, SystemExit):
            raise outcome.exception
        assert outcome.exit_code == status, outcome.output
        return outcome.output

    def gate(self, *words, status=0):
        return self.call("leaderboard", "--out=site", "--fail-on-regression", *words, status=status)

    def ranked(self, *words):
        self.call("leaderboard", "--out=site", *words)
        tables = json.loads(Path("site/leaderboard.json").read_text())["benchmarks"]
        return sorted(f"{row['sweep']}/{row['entry']}" for it in tables for row in it["entries"])

    def published(self):
        return "".join(file.read_text() for file in Path("site").iterdir())


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for page in range(3):
        for number, image in enumerate(new_page(writers=3, words=6, page=page)[0]):
            (place := folder / f"scans/secret-{number // 6}/{page}").mkdir(
                parents=True, exist_ok=True
            )
            cv2.imwrite(str(place / f"{number}.png"), image)
    workspace = Workspace(folder / "writerid-runs")
    fill(workspace, dataset=SCANS | {"path": folder / "scans"}, methods=list(ENTRIES.values()))
    workspace.forget("small")
    client_of(workspace)
    return folder


@pytest.fixture
def lab(template, tmp_path, monkeypatch):
    (folder := tmp_path / "secret-lab").mkdir()
    monkeypatch.chdir(folder)
    (lab := Lab(folder, template)).new_workspace("writerid-runs")
    return lab
