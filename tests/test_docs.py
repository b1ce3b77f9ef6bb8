import re
import shlex
from importlib import import_module
from itertools import product

import pytest
from typer.main import get_command

from tests.manual import OWN_METHODS, PAGES, ROOT, blocks, commands, text_of
from writerid_bench.cli.app import app
from writerid_bench.config.loading import load_sweep, ready_sweeps
from writerid_bench.protocols.benchmark import named_benchmarks

SWEEPS = blocks("yaml")


@pytest.mark.parametrize("text", SWEEPS, ids=range(len(SWEEPS)))
def test_every_sweep_file_in_the_docs_loads(text, tmp_path, monkeypatch):
    monkeypatch.setenv("IAM", str(tmp_path))
    (tmp_path / "scans").mkdir()
    (tmp_path / "slant.py").write_text(*blocks("python", OWN_METHODS))
    (tmp_path / "sweep.yaml").write_text(text)
    assert load_sweep(tmp_path / "sweep.yaml").methods


@pytest.mark.parametrize("line", commands("writerid-bench"))
def test_every_command_in_the_docs_parses(line, tmp_path, monkeypatch):
    for variable in ("IAM", "AHAWP"):
        monkeypatch.setenv(variable, str(tmp_path))
    # Of a synopsis, it tries every option, and the first of any alternatives.
    words = shlex.split(re.sub(r"\|\w+", "", re.sub(r"\[(--.*?)]", r"\1", line)))
    command = get_command(app)
    while hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    given = command.make_context(command.name, words).params
    known = {*ready_sweeps(), *named_benchmarks(), "sweeps"}
    for sweep in [*given.get("sweeps", ()), *filter(None, [given.get("sweep")])]:
        assert sweep in known or sweep.endswith(".yaml") or sweep.isupper()
        if sweep in ready_sweeps():
            for overrides in filled_in(given.get("overrides") or ()):
                assert load_sweep(ready_sweeps()[sweep], overrides).methods


def filled_in(overrides):
    """With each DATASET and PROTOCOL of the reference methods' table."""
    if "dataset=DATASET" not in overrides:
        return [overrides]
    page = text_of("docs/benchmarks.md#Measured")
    datasets, protocols = (re.findall(f"`({{{key}: .*?}})`", page) for key in ("format", "split"))
    assert datasets
    assert protocols
    return [
        [each.replace("DATASET", dataset).replace("PROTOCOL", protocol) for each in overrides]
        for dataset, protocol in product(datasets, protocols)
    ]


@pytest.mark.parametrize("line", commands("make"))
def test_every_make_target_in_the_docs_exists(line):
    makefile = (ROOT / "Makefile").read_text()
    for word in shlex.split(line):
        variable, equals, _ = word.partition("=")
        assert f"\n{variable} ?=" in makefile if equals else f"\n{word}:" in makefile


@pytest.mark.parametrize("line", commands("python"))
def test_every_script_in_the_docs_imports(line):
    first, *rest = line.split()
    module = rest[0] if first == "-m" else first.removesuffix(".py").replace("/", ".")
    assert import_module(module).__doc__


def test_every_ready_sweep_is_documented():
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/sweeps.md").read_text()))
    assert set(ready_sweeps()) <= listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
