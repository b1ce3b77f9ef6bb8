"""The leaderboard's files, opened by the programs that they are for."""

import csv
import shutil
import subprocess

import pytest

from tests.reports.made_up import HOSTILE, STRONG, WEAK, MadeUp
from tests.reports.sites import Site, hostile_site, printed
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.workspace.workspace import Workspace


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs,graphicx}"])
def test_the_latex_compiles_and_prints_the_names(workspace, packages):
    latex, to_text, site = program("pdflatex"), program("pdftotext"), hostile_site(workspace)
    (site.path / "paper.tex").write_text(
        rf"\documentclass{{article}}\pdfpagewidth=40cm{packages}"
        r"\begin{document}\input{leaderboard}\end{document}"
    )
    subprocess.run(
        [latex, "-halt-on-error", "-interaction=batchmode", "paper"], cwd=site.path, check=True
    )
    text = subprocess.check_output([to_text, "paper.pdf", "-"], cwd=site.path, text=True)
    assert all(name in text for name in [*HOSTILE[:3], "50%", "U+0645"])


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A site of wide and long tables with awkward names, and tables for a paper beside it."""
    workspace = Workspace(tmp_path_factory.mktemp("crowded") / "workspace")
    names = [*HOSTILE, "W" * 60, "a rather long name of several words " * 3, "Müller_" * 9]
    entries = {name: 0.9 - place / 20 for place, name in enumerate(names)}
    published = [{"method": it, "top1": 0.8, "source": it, "protocol": it} for it in names]
    wide = MadeUp(workspace, "M" * 60, rows=40, retrieval=True, facts={"published": published})
    wide.sweep("wide", entries, [NO_WARP, WEAK, STRONG, *STANDARD_CONDITIONS])
    many = {f"entry {number}": 0.5 + number / 100 for number in range(35)}
    MadeUp(workspace, "long", rows=40).sweep("long", many | entries)
    MadeUp(workspace, "seeded", rows=40).sweep("seeded", entries, seeds=[0, 1, 2])
    site = Site.of(workspace)
    for name, words in {
        "all": ["--baseline", names[0], "--score", "top1", "--score", "top5", "--score", "map"],
        "some": [*names[:3], "--baseline", names[1], "--caption", "x" * 200],
        "small": [*names[1:3], "--sweep", "seeded"],
    }.items():
        text = printed(workspace, "table", *words, "--format", "latex", "--label", f"tab:{name}")
        (site.path / f"{name}.tex").write_text(text)
    return site


@pytest.mark.parametrize(
    ("options", "packages", "files"),
    [
        ("10pt", "", "leaderboard all some small"),
        ("12pt", r"\usepackage{booktabs}", "leaderboard all some small"),
        ("twocolumn", "", "all some small"),
        ("twocolumn", r"\usepackage{booktabs,graphicx}", "leaderboard"),
    ],
)
def test_every_table_fits_a_page(crowded, options, packages, files):
    inputs = "".join(rf"\input{{{name}}}\clearpage " for name in files.split())
    (crowded.path / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}{packages}\begin{{document}}{inputs}\end{{document}}"
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "paper"]
    subprocess.run(command, cwd=crowded.path, check=True)
    log = (crowded.path / "paper.log").read_text("latin-1").splitlines()
    assert [line for line in log if "Overfull" in line or "Float too large" in line] == []
    assert ("{tab:small}" in (crowded.path / "paper.aux").read_text()) == ("small" in files)


def test_a_spreadsheet_runs_no_name(workspace, tmp_path):
    office, site = program("soffice"), hostile_site(workspace)
    (site.path / "unguarded.csv").write_text("entry\n=1+1\n")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = [
        "--headless",
        "--infilter=CSV:44,34,76",
        "--convert-to",
        "csv:Text - txt - csv (StarCalc):44,34,76",
    ]
    files = ["--outdir", tmp_path, "leaderboard.csv", "unguarded.csv"]
    subprocess.run([office, profile, *convert, *files], cwd=site.path, check=True)

    def shown(name):
        lines = (tmp_path / name).read_text("utf-8-sig").splitlines()
        return {row["entry"].removeprefix("'") for row in csv.DictReader(lines)}

    assert shown("unguarded.csv") == {"2"}
    assert shown("leaderboard.csv") >= set(HOSTILE)
