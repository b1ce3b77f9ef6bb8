import re
from pathlib import Path

import pytest

from writerid_bench.sweep.loading import load_sweep, ready_sweeps

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SWEEPS = [text for page in PAGES for text in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())]


@pytest.mark.parametrize("text", SWEEPS, ids=range(len(SWEEPS)))
def test_every_sweep_file_in_the_docs_loads(text, tmp_path, monkeypatch):
    monkeypatch.setenv("IAM", str(tmp_path))
    (tmp_path / "sweep.yaml").write_text(text)
    assert load_sweep(tmp_path / "sweep.yaml").methods


def test_every_ready_sweep_is_documented():
    listed = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/sweeps.md").read_text()))
    assert set(ready_sweeps()) <= listed
