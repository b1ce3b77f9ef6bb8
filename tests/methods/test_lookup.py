import shutil

import pytest

from tests.fitting import SMALL, trial_of
from tests.manual import OWN_METHODS, blocks
from writerid_bench.config.loading import load_sweep
from writerid_bench.errors import InputError
from writerid_bench.methods.importer import importers
from writerid_bench.methods.plugins import find_method, method_names
from writerid_bench.planning.plan import make_plan

(EXAMPLE,) = blocks("python", OWN_METHODS)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "study").mkdir()
    (folder / "slant.py").write_text(f"import beside\n{EXAMPLE}")
    (folder / "beside.py").write_text("SIZE = 1\n")
    (folder / "sweep.yaml").write_text(f"dataset: {SMALL}\nmethods:\n- method: slant.py:Slant\n")
    return folder


def test_results_are_keyed_by_the_user_s_source_wherever_it_lies(folder, workspace, tmp_path):
    def key(name, file="slant.py", old="", new=""):
        copy = shutil.copytree(folder, tmp_path / name)
        (copy / file).write_text((copy / file).read_text().replace(old, new))
        return make_plan(load_sweep(copy / "sweep.yaml"), workspace).requested()[0].key

    first = key("first")
    assert key("moved") == key("commented", "slant.py", "rows = []", "rows = []  # x") == first
    assert key("edited", "slant.py", "np.sqrt", "np.cbrt") != first
    assert key("neighbour", "beside.py", "1", "2") != first
    assert key("again") == first


def test_two_classes_of_one_name_share_no_result(folder, workspace):
    with (folder / "slant.py").open("a") as file:
        file.write("class Other(Slant):\n    name: ClassVar[str] = 'slant'\n")
    with (folder / "sweep.yaml").open("a") as file:
        file.write("- {method: 'slant.py:Other', name: other}\n")
    assert len(make_plan(load_sweep(folder / "sweep.yaml"), workspace).requested()) == 2 * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("self.bins})", "self.bin})", r"line \d+: AttributeError"),
        ("Stage(gradient_histograms", "Stage(self.score", "top of its module"),
    ],
)
def test_a_mistake_in_its_stages_is_named_before_any_work(folder, workspace, old, new, message):
    (folder / "slant.py").write_text(EXAMPLE.replace(old, new))
    with pytest.raises(InputError, match=message):
        make_plan(load_sweep(folder / "sweep.yaml"), workspace)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("np.array(rows)", "np.array(2 * rows)", r"shape \(512, 24\) for 256 images"),
        ('{"means": np.array(means)}', '{"means": self}', "numeric arrays by name"),
    ],
)
def test_what_it_returns_is_checked_within_its_trial(folder, dataset, old, new, message):
    (folder / "slant.py").write_text(EXAMPLE.replace(old, new))
    with pytest.raises((TypeError, ValueError), match=message):
        trial_of(find_method("slant.py:Slant", folder)(), dataset).fit()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import cv2", "import absent", r"slant\.py, line 4: ModuleNotFoundError"),
        ("rows = []", "rows = [", "SyntaxError"),
        ("class Slant", "class Slants", "has no Slant. Did you mean 'Slants'"),
        ("Slant(Method)", "Slant", "is not a subclass"),
        ("def score", "def rate", "must define score"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, old, new, message):
    (folder / "slant.py").write_text(f"import beside\n{EXAMPLE}".replace(old, new))
    with pytest.raises(InputError, match=f"sweep.yaml, line 3: .*{message}"):
        load_sweep(folder / "sweep.yaml")


def test_an_installed_method_is_known_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/slant.py").write_text(EXAMPLE)
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[writerid_bench.methods]\nlab_slant = lab.slant:Slant\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert method_names()[-1] == "lab_slant"
    assert (find_method("lab_slant").name, find_method("lab_slant")().bins) == ("lab_slant", 24)
    assert importers["lab.slant"].module.Slant.name == "slant"
