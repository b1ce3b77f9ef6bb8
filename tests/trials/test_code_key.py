"""Which edits to a copy of the package change a fit's key, a stage's key or only a result's id."""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from tests.fitting import plan_of, trial_of
from tests.methods.test_contract import QUICK
from writerid_bench import source
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.base import Batch
from writerid_bench.methods.registry import METHODS
from writerid_bench.planning import pending_work
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.trials import code_key, keys
from writerid_bench.trials.stages import StageJob, image_jobs

SVM, ENCODER = "style_svm", "diffusion_encoder"
RANKED = "scores[rows, truth][:, None]).sum(axis=1)"


class Copy:
    """A copy of the package, which keys are computed from."""

    def __init__(self, root):
        self.root, self.folder = root, root / source.PACKAGE

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new, 1))
        forget()

    def transform(self, files, change):
        """Call `change` on every syntax node of the files, and return how many it changed."""
        count = 0
        for file in self.folder.glob(files):
            tree = ast.parse(file.read_bytes())
            count += sum(bool(change(node)) for node in list(ast.walk(tree)))
            file.write_text(ast.unparse(tree))
        forget()
        return count

    def edit_functions(self, file):
        def change(node):
            if isinstance(node, ast.FunctionDef):
                node.body += ast.parse("edited = 1").body
            return isinstance(node, ast.FunctionDef)

        assert self.transform(file, change)


def forget():
    source.package_modules.cache_clear()
    for cached in (code_key.code_key, code_key._read_module, source.package_file):
        cached.cache_clear()


@pytest.fixture
def copy(tmp_path, monkeypatch):
    copy = Copy(tmp_path / "copy")
    shutil.copytree(
        source.ROOT / source.PACKAGE, copy.folder, ignore=shutil.ignore_patterns("*.pyc")
    )
    monkeypatch.setattr(source, "ROOT", copy.root)
    forget()
    yield copy
    forget()


def fit_key(name):
    return keys.code_of(METHODS[name]()).key


def stage_keys(name):
    return list(image_jobs(METHODS[name](), {}, "images", NO_WARP))


def all_keys():
    return {name: (fit_key(name), stage_keys(name)) for name in METHODS}


@pytest.mark.parametrize(
    ("method", "file"),
    [
        (SVM, "methods/style_svm/method.py"),
        (SVM, "methods/style_svm/lda.py"),
        (SVM, "features/histograms.py"),
        (SVM, "imaging/warp.py"),
        (SVM, "data/image_store.py"),
        (SVM, "protocols/fold.py"),
        (SVM, "methods/base.py"),
        (SVM, "trials/runner.py"),
        (SVM, "trials/stages.py"),
        (SVM, "trials/tasks.py"),
        (SVM, "trials/trial_data.py"),
        (ENCODER, "methods/diffusion_encoder/denoiser.py"),
        (ENCODER, "methods/trainer.py"),
    ],
)
def test_an_edit_to_code_that_a_method_uses_changes_its_key(copy, method, file):
    before = keys.code_of(METHODS[method]())
    copy.edit_functions(file)
    assert fit_key(method) != before.key
    assert not before.is_current


@pytest.mark.parametrize(
    "file",
    [
        *("methods/diffusion_encoder/*.py", "cli/*.py", "tracking/*.py", "reports/**/*.py"),
        *("evaluation/*.py", "errors.py", "execution/*.py"),
    ],
)
def test_an_edit_elsewhere_changes_no_key(copy, file):
    before = keys.code_of(METHODS[SVM]()), stage_keys(SVM)
    copy.edit_functions(file)
    assert (keys.code_of(METHODS[SVM]()), stage_keys(SVM)) == before


def test_a_stage_outlives_an_edit_to_its_method_but_not_to_its_kernel(copy):
    before = stage_keys(SVM)
    copy.edit_functions("methods/style_svm/method.py")
    assert stage_keys(SVM) == before
    copy.edit_functions("imaging/contours.py")
    assert stage_keys(SVM) != before


@pytest.mark.parametrize(
    ("old", "new", "stages_too"),
    [
        ("images.take(rows)", "images.take(rows[::-1])", True),
        ("files, train, seed)", "files, train, 0)", True),
        ("merged(outputs)", "merged(outputs[:1])", True),
        ("trial.test(fit, warp)", "trial.test(fit, warps[0])", False),
    ],
)
def test_the_code_that_hands_data_to_a_trial_or_stage_is_in_its_key(copy, old, new, stages_too):
    fit, stages = fit_key(SVM), stage_keys(SVM)
    copy.edit("trials/tasks.py", old, new)
    assert (fit_key(SVM) != fit, stage_keys(SVM) != stages) == (True, stages_too)


def test_a_stage_s_device_is_not_in_its_key():
    stage = METHODS[SVM]().image_stages()[0]
    assert len({StageJob(replace(stage, gpu=gpu), {}, "").key() for gpu in (False, True)}) == 1


def test_a_stage_s_key_tells_which_file_has_which_name(tmp_path):
    (first := tmp_path / "first").write_text("1")
    (second := tmp_path / "second").write_text("2")
    stage, orders = METHODS[SVM]().image_stages()[0], ("ab", "ba")
    files = (dict(zip(names, (first, second), strict=True)) for names in orders)
    assert len({StageJob(stage, each, "").key() for each in files}) == 2


def test_a_fold_stage_s_key_follows_the_rows_that_it_learns_from(workspace, monkeypatch):
    plan = plan_of(workspace, [0], methods=[{"method": SVM, "styles": "lda"}])
    before = pending_work_of(plan, workspace).fold_stages.keys()
    monkeypatch.setattr(pending_work, "fitted_rows", lambda fold, refit: [fold.train[1:]])
    assert before
    assert before.isdisjoint(pending_work_of(plan, workspace).fold_stages)


@pytest.mark.parametrize("file", ["trials/ranking.py", "workspace/results.py"])
def test_an_edit_to_scoring_changes_only_the_scoring_key(copy, file):
    before, code = all_keys(), keys.code_of(METHODS[SVM]())
    copy.edit_functions(file)
    assert all_keys() == before
    assert keys.scoring_key() != code.scoring
    assert (code.fits_as_installed, code.is_current) == (True, False)


def test_rewording_every_message_and_docstring_at_once_changes_no_key(copy):
    def reword(node):
        documents = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        warns = isinstance(node, ast.Call) and ast.unparse(node.func) == "warnings.warn"
        if documents or warns or isinstance(node, ast.Raise):
            for part in ast.walk(node):
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    part.value += " Reworded."
        return isinstance(node, ast.Raise)

    before = all_keys(), keys.scoring_key()
    copy.edit("errors.py", "Did you mean", "Perhaps you meant")
    copy.edit("arrays.py", "must give numeric arrays", "has to give numeric arrays")
    copy.edit("trials/runner.py", "its result", "what it returned")
    copy.edit("trials/fit.py", "the checkpoint of journal.epoch", "a checkpoint")
    copy.edit("methods/base.py", "\nfrom ", "\n# A comment.\nfrom ")
    assert copy.transform("**/*.py", reword) > 100
    assert (all_keys(), keys.scoring_key()) == before


def definition_at(module, line):
    """The dotted name of the top-level function, class or constant that holds a line."""
    body = ast.parse(source.package_file(module).content).body
    node = next(each for each in body if line <= each.end_lineno)
    return f"{module}.{node.targets[0].id if isinstance(node, ast.Assign) else node.name}"


@pytest.mark.parametrize("name", METHODS)
def test_every_function_that_a_trial_runs_is_in_its_keys(name, dataset):
    def note(frame, event, _):
        module = frame.f_globals.get("__name__", "")
        if event == "call" and source.is_ours(module) and frame.f_code.co_filename.endswith(".py"):
            ran.add((module, frame.f_code.co_firstlineno))

    short = {"epochs": 2} if "epochs" in QUICK[name] else {}
    trial, ran = trial_of(method := METHODS[name](**QUICK[name] | short), dataset), set()
    # The first fit makes the lazy imports, which run the bodies of classes that nothing uses.
    trial.test(trial.fit(), NO_WARP)
    images = dataset.images.take(trial.fold.test[:2])
    sys.setprofile(note)
    try:
        for stage in method.image_stages():
            stage.run(trial.files, Batch(images))
        trial.test(trial.fit(), NO_WARP)
    finally:
        sys.setprofile(None)
    code = keys.code_of(method)
    keyed = code_key.reachable_code(*code.modules, code.runner, *keys.SCORING)
    assert ran
    assert {definition_at(*each) for each in ran} - keyed.keys() == set()


def test_no_keyed_code_computes_with_an_error_s_message():
    """Messages are in no key, so none may flow into a result."""
    methods = [f"{each.__module__}.{each.__qualname__}" for each in METHODS.values()]
    found = code_key.reachable_code(*methods, keys.FIT_RUNNER, *keys.SCORING)
    handlers = {name: each for name in found for each in found[name] if "except " in each}
    assert handlers
    assert [name for name in handlers if code_key.reads_exceptions(ast.parse(handlers[name]))] == []


@pytest.mark.parametrize("root", [keys.STAGE_RUNNER, keys.FIT_RUNNER, keys.SCORING[1]])
def test_each_root_that_is_named_as_text_exists(root):
    assert root in code_key.reachable_code(root)


OTHER = "LIMIT = {}\nUNUSED = 1\nclass Box:\n    def size(self): return LIMIT\n"
IMPORT = "from writerid_bench.other import"
KEYED = {
    "a constant": "N = {}\ndef root(): return N",
    "a constant in another module": f"{IMPORT} LIMIT as L\ndef root(): return L",
    "a relative import": "from .other import LIMIT\ndef root(): return LIMIT",
    "a module's attribute": "from writerid_bench import other\ndef root(): return other.LIMIT",
    "a whole module": "from writerid_bench import other\ndef root(): return vars(other)",
    "a dotted import": "import writerid_bench.other\ndef root(): return writerid_bench.other.LIMIT",
    "a star import": f"{IMPORT} *\ndef root(): return LIMIT",
    "an import in a function": f"def root():\n    {IMPORT} LIMIT\n    return LIMIT",
    "a guarded import": f"try:\n    {IMPORT} LIMIT\nfinally: pass\ndef root(): return LIMIT",
    "an annotated argument": f"{IMPORT} Box\ndef root(box: Box): return box.size()",
    "a quoted annotation": f"if TYPE_CHECKING:\n    {IMPORT} Box\ndef root(b: 'Box'): b.size()",
    "a base class": f"{IMPORT} Box\nclass root(Box): pass",
    "the library that a name means": "from library{} import f\ndef root(): return f()",
    "a field's type": "class root:\n    size: Annotated[int, Field(default={})]",
    "a default": "def root(size={}): return size",
    "a decorator": "@njit(fastmath={})\ndef root(): pass",
    "a second assignment": "N = 0\nN = {}\ndef root(): return N",
    "an item that is set later": "N = dict()\nN['a'] = {}\ndef root(): return N",
    "a call on import": "set_seed({})\ndef root(): pass",
    "an assignment for its effect": "_ = set_seed({})\ndef root(): pass",
    "a registered function": "@register\ndef other(): return {}\ndef root(): pass",
    "the condition of an error": "def root(n):\n    if n > {}: raise ValueError('no')",
    "the class of an error": "def root(): raise Error{}('no')",
    "text that is also returned": "def root(n):\n  t = 'a{}'\n  if n: raise E(t)\n  return t",
    "a label that is computed": "def root(n): check(n, wording(step({})))",
    "a call that an error quotes": "def root(n):\n  got = step({})\n  if n: raise E(got)",
}
NOT_KEYED = {
    "an unused function": "def other(): return {}\ndef root(): pass",
    "an unused attribute": "from writerid_bench import other\ndef root(): return other.UNUSED",
    "an annotation": "def root(n: int{}): return n",
    "advice": "def advice(): return 'a{}'\ndef root(): raise ValueError(advice())",
    "an error's builder": "def error(): return ValueError('a{}')\ndef root(): raise error()",
    "a message in a constant": "TEXT = 'a{}'\ndef root(): raise ValueError(TEXT)",
    "a message in variables": "def root(n):\n  a = 'a{}'\n  b = a + 'b'\n  if n: raise E(b)",
    "advice in a variable": "def root():\n  a = advice({})\n  raise E(a)",
    "a label for messages": "def root(n): check(n, wording('a{}'))",
    "an assertion's message": "def root(n): assert n, 'a{}'",
    "a warning": "def root(): warnings.warn('a{}', UserWarning)",
}


@pytest.mark.parametrize("case", KEYED | NOT_KEYED)
def test_a_key_covers_what_its_root_can_run(tmp_path, monkeypatch, case):
    def key(number):
        for name, text in {"main": (KEYED | NOT_KEYED)[case], "other": OTHER}.items():
            (folder / f"{name}.py").write_text(text.format(number))
        forget()
        return code_key.code_key("writerid_bench.main.root")

    (folder := tmp_path / source.PACKAGE).mkdir()
    monkeypatch.setattr(source, "ROOT", tmp_path)
    try:
        assert (key(1) != key(2)) == (case in KEYED)
    finally:
        forget()


SWEEP = """
    import json, sys
    from pathlib import Path
    from tests.fitting import fill, plan_of
    from writerid_bench.evaluation.result_rows import result_rows
    from writerid_bench.planning.pending_work import pending_work_of
    from writerid_bench.trials.runner import TrialRunner
    from writerid_bench.workspace.workspace import Workspace

    workspace, fits, fit_once = Workspace(Path(sys.argv[1])), [], TrialRunner.fit_once
    TrialRunner.fit_once = lambda *arguments: fits.append(1) or fit_once(*arguments)
    before = result_rows(workspace)
    pending = pending_work_of(plan_of(workspace, [0]), workspace).trials
    fill(workspace, [0])
    print(json.dumps({
        "fitted": [job.fitted for job in pending],
        "fits": len(fits),
        "current": [row["current_code"] for row in before],
        "rows": result_rows(workspace, everything=True),
    }))
"""


def test_an_edit_to_ranking_rescores_from_the_stored_fits_and_one_to_a_kernel_fits(copy, workspace):
    def run():
        paths = os.pathsep.join([str(copy.root), str(Path(__file__).parents[2])])
        command = [sys.executable, "-c", dedent(SWEEP), workspace.root]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return json.loads(done.stdout)

    (first,) = run()["rows"]
    assert first["params"]["refit"]
    assert min(first["top1"], first["val_top1"]) > 0

    copy.edit("trials/ranking.py", RANKED, f"{RANKED} + 1")
    second = run()
    assert (second["fitted"], second["fits"], second["current"]) == ([True, True], 0, [False])
    rescored, old = second["rows"]
    assert (rescored["top1"], rescored["val_top1"]) == (0, 0)
    assert (old["id"], old["top1"]) == (first["id"], first["top1"])

    copy.edit("trials/ranking.py", f"{RANKED} + 1", f"{RANKED} + 0")
    third = run()
    assert third["fits"] == 0
    assert third["rows"][0] | {"id": first["id"]} == first

    copy.edit_functions("classifiers/svm.py")
    fourth = run()
    assert (fourth["fitted"], fourth["fits"], fourth["current"]) == ([False], 2, [False])
