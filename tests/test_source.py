import shutil

import pytest

from writerid_bench import source

METHOD = "writerid_bench.methods.style_svm.method"
ENCODER = "writerid_bench.methods.diffusion_encoder.method"
TRIAL = "writerid_bench.trials.runner"


@pytest.fixture
def changes_key(tmp_path, monkeypatch):
    """Whether an edit to a copy of the package changes a method's code key."""
    copy = tmp_path / source.PACKAGE
    shutil.copytree(source.ROOT / source.PACKAGE, copy, ignore=shutil.ignore_patterns("__py*"))
    monkeypatch.setattr(source, "ROOT", tmp_path)

    def forget():
        source.source_key.cache_clear()
        source._ours.cache_clear()

    def check(method, file, old, new):
        forget()
        before, text = source.source_key(method, TRIAL), (copy / file).read_text()
        assert old in text
        (copy / file).write_text(text.replace(old, new, 1))
        forget()
        return source.source_key(method, TRIAL) != before

    yield check
    forget()


@pytest.mark.parametrize(
    ("method", "file"),
    [
        (METHOD, "methods/style_svm/method.py"),
        (METHOD, "methods/style_svm/lda.py"),
        (METHOD, "features/angles.py"),
        (METHOD, "imaging/warp.py"),
        (METHOD, "evaluation/ranking.py"),
        (ENCODER, "methods/diffusion_encoder/denoiser.py"),
    ],
)
def test_an_edit_to_code_that_a_method_uses_changes_its_key(changes_key, method, file):
    assert changes_key(method, file, "\nfrom ", "\nEDITED = 1\nfrom ")


@pytest.mark.parametrize(
    "file", ["methods/diffusion_encoder/method.py", "cli/summary.py", "tracking/runs.py"]
)
def test_an_edit_elsewhere_leaves_it(changes_key, file):
    assert not changes_key(METHOD, file, "\nfrom ", "\nEDITED = 1\nfrom ")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\nfrom ", "\n# a comment\nfrom "),
        ("How many styles.", "Other help."),
        ("The `st", "A `st"),
    ],
)
def test_comments_and_docstrings_leave_it(changes_key, old, new):
    assert not changes_key(METHOD, "methods/style_svm/method.py", old, new)
