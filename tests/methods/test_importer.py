"""A user's code runs as it is keyed, however it is imported."""

import importlib
import os
import pickle
import py_compile
import shutil
import sys
from importlib.util import spec_from_file_location

import pytest

from writerid_bench.errors import InputError
from writerid_bench.methods.importer import importers
from writerid_bench.methods.plugins import find_method
from writerid_bench.source import own_source
from writerid_bench.trials.code_key import reachable_code
from writerid_bench.trials.keys import code_of
from writerid_bench.trials.stages import image_jobs

METHOD = """\
import importlib.util, sys
from pathlib import Path
from writerid_bench.methods.base import Stage
from writerid_bench.methods.pen_and_paper import PenAndPaper
HERE = Path(__file__).parent
{top}
class Mine({base}):
    def answer(self, name="aid"):
        {body}
"""
INSERT = "sys.path.insert(0, str(HERE / 'lib'))"
BY_PATH = """spec = importlib.util.spec_from_file_location("aid", HERE / "lib" / "aid.py")
spec.loader.exec_module(aid := importlib.util.module_from_spec(spec))"""
WAYS = {
    "beside": ("aid.py", "import aid", "return aid.N"),
    "inserted": ("lib/aid.py", f"{INSERT}\nimport aid", "return aid.N"),
    "appended": ("lib/aid.py", "sys.path.append(str(HERE / 'lib'))\nfrom aid import N", "return N"),
    "namespace": ("aids/deep/aid.py", "import aids.deep.aid", "return aids.deep.aid.N"),
    "package": ("aids/__init__.py", "import aids.other", "return aids.N"),
    "in a function": ("lib/aid.py", INSERT, "import aid; return aid.N"),
    "by call": ("aid.py", "aid = importlib.import_module('AID'.lower())", "return aid.N"),
    "by call later": ("aid.py", "", "return importlib.import_module('aid').N"),
    "computed": ("aid.py", "", "return importlib.import_module(name).N"),
    "computed in a package": (
        "aids/aid.py",
        "",
        "return importlib.import_module(f'aids.{name}').N",
    ),
    "by path": ("lib/aid.py", BY_PATH, "return aid.N"),
    "either way": (
        "aid.py",
        "try:\n    from . import aid\nexcept ImportError:\n    import aid",
        "return aid.N",
    ),
}


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def study(folder, helper="aid.py", top="import aid", body="return aid.N", base="PenAndPaper"):
    write(folder / "mine.py", METHOD.format(top=top, body=body, base=base))
    write(folder / "aids/other.py", "")
    write(folder / helper, "N = 1\n")
    return folder


def loaded(folder):
    return find_method("mine.py:Mine", folder)()


def edit_unnoticed_by_bytecode(file, old="1", new="2"):
    py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(autouse=True)
def without_earlier_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield
    for name in [name for name in sys.modules if name.startswith("aid")]:
        del sys.modules[name]


@pytest.mark.parametrize("way", WAYS)
def test_a_helper_runs_as_it_is_keyed_here_and_without_its_files(tmp_path, way):
    folder = study(tmp_path / "study", *WAYS[way])
    first, moved = loaded(folder), loaded(shutil.copytree(folder, tmp_path / "moved"))
    edit_unnoticed_by_bytecode(folder / WAYS[way][0])
    second = loaded(folder)
    assert code_of(moved).key == code_of(first).key != code_of(second).key
    assert [each.answer() for each in (first, second, moved, second)] == [1, 2, 1, 2]

    shutil.rmtree(folder)
    elsewhere = pickle.loads(pickle.dumps(importers[type(first).__module__]))
    assert elsewhere.module.Mine is not type(first)
    assert elsewhere.module.Mine().answer() == 1


def test_a_module_that_the_caller_has_imported_is_read_anew_and_left_to_it(tmp_path, monkeypatch):
    study(tmp_path / "study", "../on-path/aid.py")
    monkeypatch.syspath_prepend(tmp_path / "on-path")
    theirs, path, first = importlib.import_module("aid"), sys.path[:], loaded(tmp_path / "study")
    edit_unnoticed_by_bytecode(tmp_path / "on-path/aid.py")
    second = loaded(tmp_path / "study")
    assert (second.answer(), sys.modules["aid"], sys.path) == (2, theirs, path)
    assert code_of(first).key != code_of(second).key
    write(tmp_path / "study/aid.py", "N = 3\n")
    assert loaded(tmp_path / "study").answer() == 3


def test_an_editable_install_is_in_the_key(tmp_path, monkeypatch):
    class Editable:
        @staticmethod
        def find_spec(name, path, target=None):
            return spec_from_file_location(name, tmp_path / "src/x.py") if name == "aid" else None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Editable])
    first = loaded(study(tmp_path, "src/x.py"))
    edit_unnoticed_by_bytecode(tmp_path / "src/x.py")
    assert (first.answer(), (second := loaded(tmp_path)).answer()) == (1, 2)
    assert code_of(first).key != code_of(second).key


@pytest.mark.parametrize("place", ["site-packages", "target"])
def test_an_installed_library_is_not_in_the_key(tmp_path, monkeypatch, place):
    study(tmp_path, f"{place}/aid.py")
    write(tmp_path / "target/aid-1.dist-info/RECORD", "aid.py,,\n")
    monkeypatch.syspath_prepend(tmp_path / place)
    method = loaded(tmp_path)
    assert method.answer() == 1
    assert list(own_source(type(method).__module__).files) == [type(method).__module__]


def test_a_base_class_in_another_file_is_in_the_key(tmp_path):
    study(tmp_path, top=f"{INSERT}\nfrom aid import Base", body="return self.n()", base="Base")
    base = (
        "from writerid_bench.methods.pen_and_paper import PenAndPaper\nclass Base(PenAndPaper):\n"
    )
    write(tmp_path / "lib/aid.py", f"{base}    def n(self): return 1\n")
    first = loaded(tmp_path)
    edit_unnoticed_by_bytecode(tmp_path / "lib/aid.py")
    assert (first.answer(), (second := loaded(tmp_path)).answer()) == (1, 2)
    assert code_of(first).key != code_of(second).key


def test_classes_that_one_function_makes_are_told_apart(tmp_path):
    study(tmp_path, top="def make():\n    class Made(PenAndPaper): pass\n    return Made")
    with (tmp_path / "mine.py").open("a") as file:
        file.write("A, B = make(), make()\n")
    assert [find_method(f"mine.py:{name}", tmp_path).__qualname__ for name in "AB"] == ["A", "B"]


@pytest.mark.parametrize("made", ["from aid import Base as Found", "Found = aid.make()"])
def test_a_class_from_a_helper_keeps_its_names_and_reaches_a_worker(tmp_path, made):
    helper = (
        "from writerid_bench.methods.pen_and_paper import PenAndPaper\n"
        "def make():\n"
        "    class Base(PenAndPaper):\n"
        "        size: int = 1\n"
        "        def sized(self, samples, writers): return Base(size=samples)\n"
        "    return Base\n"
        "Base = make()\n"
    )
    write(study(tmp_path, top=f"import aid\n{made}") / "aid.py", helper)
    found = find_method("mine.py:Found", tmp_path)
    assert found is find_method("mine.py:Found", tmp_path)
    theirs = (importer := importers[found.__module__]).module.Found
    assert (theirs.__module__, theirs.__qualname__) == ("aid", "make.<locals>.Base")
    method = found().sized(7, 2)
    assert type(method) is found

    sent = pickle.dumps(method)
    with (elsewhere := pickle.loads(pickle.dumps(importer))).active():
        received = pickle.loads(sent)
    assert (type(received), received.size) == (elsewhere.module.Found, 7)


@pytest.mark.parametrize(
    ("body", "same"),
    [
        ("raise ValueError('1')", True),
        ("return '1'", False),
        ("try: raise ValueError('1')\n        except ValueError as e: return str(e)", False),
    ],
)
def test_a_user_s_error_message_is_in_the_key_only_if_their_code_can_read_it(tmp_path, body, same):
    first = code_of(loaded(study(tmp_path, body=body)))
    second = loaded(study(tmp_path, body=body.replace("1", "2")))
    assert (code_of(second).key == first.key, first.has_source_of(second)) == (same, same)


def test_ranking_is_in_the_key_of_a_method_that_calls_it(tmp_path):
    method = loaded(study(tmp_path, top="from writerid_bench.trials.ranking import rank"))
    assert "writerid_bench.trials.ranking.rank" in reachable_code(*code_of(method).modules)


def test_an_unchanged_file_is_run_once(tmp_path):
    assert type(loaded(study(tmp_path))) is type(loaded(tmp_path))


def test_a_helper_s_stage_outlives_an_edit_to_the_method_but_not_to_the_helper(tmp_path):
    stages = "return 1\n    def image_stages(self): return [Stage(aid.describe, {})]"
    write(study(tmp_path, body=stages) / "aid.py", "def describe(images): return 1\n")

    def keys():
        return list(image_jobs(loaded(tmp_path), {}, "images", None))

    first = keys()
    edit_unnoticed_by_bytecode(tmp_path / "mine.py")
    assert keys() == first
    edit_unnoticed_by_bytecode(tmp_path / "aid.py")
    assert keys() != first


def test_code_that_is_not_in_the_key_is_not_run(tmp_path):
    method = loaded(study(tmp_path, "lib/aid.py", "", f"{INSERT}; import aid"))
    with pytest.raises(ImportError, match=r"aid\.py is not in the method's key.*top of the file"):
        method.answer()


def test_another_method_s_helper_does_not_stand_in_for_a_missing_one(tmp_path):
    loaded(study(tmp_path / "one"))
    with pytest.raises(InputError, match="No module named 'aid'"):
        loaded(study(tmp_path / "other", "unused.py"))


def test_a_file_that_exits_is_a_mistake_in_it(tmp_path):
    with pytest.raises(InputError, match=r"mine\.py, line 6: SystemExit"):
        loaded(study(tmp_path, top="sys.exit(0)"))


def test_a_method_with_a_folder_of_helpers_has_the_key_that_the_first_release_gave_it(tmp_path):
    method = loaded(study(tmp_path, "aids/aid.py", "import aids.aid", "return aids.aid.N"))
    assert code_of(method).own == "255cb2765bc1a2bca2f2112e"


ORDINARY_CODE = r"""
def ordinary(a, /, b=(1,), *c):
    for x, y in a:
        (p, q) = r = x[1, 2], lambda: (y, -1**2)
    raise ValueError(f"{a['x']!r:>{b}} it's {', '.join(c)}\n" f"{f'{p:.2f}'} {q=}")
"""


def test_ordinary_code_has_the_key_that_python_3_11_gave_it(tmp_path):
    method = loaded(study(tmp_path, top=ORDINARY_CODE))
    assert code_of(method).own == "842f34c811cf13fbabe3d02f"
