"""Regenerating a leaderboard, and reading it back."""

import csv
import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from typer.testing import CliRunner

from tests.reports.made_up import HOSTILE, STRONG, WEAK, MadeUp
from writerid_bench.cli.app import app
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.reports.leaderboard.site import SiteFolder, regenerate
from writerid_bench.tracking.links import Links

TABLES = [f"leaderboard.{ending}" for ending in ("md", "csv", "json", "tex")]


@dataclass
class Site:
    path: Path
    moves: list

    @classmethod
    def of(cls, workspace, day=1, name="site", **options):
        path = workspace.root.parent / name
        experiments = {record.name: "1" for record in workspace.records()}
        links = Links("https://mlflow.example.org", experiments)
        moves = regenerate(workspace, SiteFolder(path), date(2030, 1, day), links, **options)
        return cls(path, moves)

    def text(self, name):
        return (self.path / name).read_text("utf-8-sig")

    def files(self):
        return {path.name: path.read_bytes() for path in self.path.iterdir() if path.is_file()}

    @property
    def benchmarks(self):
        return json.loads(self.text("leaderboard.json"))["benchmarks"]

    @property
    def entries(self):
        return {each["entry"]: each for each in self.benchmarks[0]["entries"]}

    @property
    def csv(self):
        return list(csv.DictReader(self.text("leaderboard.csv").splitlines()))

    @property
    def verdicts(self):
        return {move.name: move.verdict for move in self.moves}


def printed(workspace, *words):
    """What a command prints on standard output."""
    words = [*map(str, words), "--workspace", str(workspace.root)]
    outcome = CliRunner().invoke(app, words, catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def hostile_site(workspace):
    """Two nights with every plot, and awkward text wherever a user can put any."""
    published = [
        {"method": name, "top1": 0.8, "source": name, "protocol": name} for name in HOSTILE
    ]
    facts = {"published": published, "shortfall": HOSTILE[0]}
    benchmark = MadeUp(workspace, name=" ".join(HOSTILE), facts=facts)
    entries = {name: 0.9 - place / 10 for place, name in enumerate(HOSTILE)}
    entries |= {
        "topics": [{"test": 0.4 + topics / 100, "topics": topics} for topics in (5, 10, 20)],
        "backbones": [{"test": 0.3, "backbone": name, "seconds": 90} for name in HOSTILE],
    }
    benchmark.sweep(HOSTILE[0], entries | {"a|b": 0.95}, [NO_WARP, WEAK, STRONG])
    Site.of(workspace, day=1)
    benchmark.sweep(HOSTILE[0], entries, [NO_WARP, WEAK, STRONG])
    return Site.of(workspace, day=2)
