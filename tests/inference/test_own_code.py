"""Models of users' methods, which run outside the workers."""

import subprocess
import sys

import numpy as np
import pytest

from tests.inference.exporting import TINY, export, new_page
from tests.inference.test_binding import as_first_release
from writerid_bench import load_model
from writerid_bench.data.formats.resolution import Scan

PICKLING = """
import pickle
from dataclasses import dataclass

import numpy as np
from writerid_bench.methods.pen_and_paper import PenAndPaper

@dataclass
class Fitted:
    arrays: dict

class Mine(PenAndPaper):
    def fit(self, fitting):
        return {"pickle": np.frombuffer(pickle.dumps(Fitted(super().fit(fitting))), np.uint8)}

    def score(self, model, batch):
        return super().score(pickle.loads(model["pickle"].tobytes()).arrays, batch)

    def embed(self, model, batch):
        return self.score(model, batch)
"""
PARALLEL = """
from joblib import Parallel, delayed
from writerid_bench.methods.pen_and_paper import PenAndPaper

def doubled(row):
    return 2 * row

class Mine(PenAndPaper):
    def answer(self):
        from tripling import tripled
        return Parallel(2)(delayed(each)(1) for each in (doubled, tripled))
"""
HOLDING = """
from writerid_bench.methods.base import Method
from writerid_bench.methods.probe.method import Probe

PROBE = Probe(backbone="test_resnet", channels=8, precision="{precision}")

class Mine(Method):
    def pretrained_files(self): return PROBE.pretrained_files()
    def image_stages(self): return PROBE.image_stages()
    def fit(self, fitting): return PROBE.fit(fitting)
    def score(self, model, batch): return PROBE.score(model, batch)
"""


def exported(workspace, file, source, **sweep):
    file.write_text(source)
    method = f"{file}:Mine"
    return export(workspace, file.with_name("model"), method, methods=[{"method": method}], **sweep)


def printed_by(program, *arguments):
    command = [sys.executable, "-c", f"import sys; {program}", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def test_a_model_that_pickles_its_own_class_opens_elsewhere_after_another_method(
    workspace, tmp_path
):
    folder = exported(workspace, tmp_path / "mine.py", PICKLING)
    moved = (tmp_path / "mine.py").rename(tmp_path / "moved.py")
    (other := tmp_path / "other.py").write_text(PARALLEL)
    program = (
        "from writerid_bench import load_model; "
        "from writerid_bench.methods.plugins import find_method; find_method(sys.argv[1]); "
        "print(len(load_model(sys.argv[2], method=sys.argv[3]).writers))"
    )
    assert printed_by(program, f"{other}:Mine", folder, f"{moved}:Mine") == "6"


def test_a_method_s_functions_reach_the_processes_that_it_starts(tmp_path):
    (file := tmp_path / "mine.py").write_text(PARALLEL)
    (tmp_path / "tripling.py").write_text("def tripled(row): return 3 * row")
    program = (
        "from writerid_bench.methods.plugins import find_method; "
        "print(find_method(sys.argv[1])().answer())"
    )
    assert printed_by(program, f"{file}:Mine") == "[2, 3]"


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
def test_a_probe_within_a_released_model_keeps_its_precision(precision, workspace, tmp_path):
    def embeddings():
        return load_model(folder, method=f"{file}:Mine").score_and_embed(
            list(map(Scan, new_page(1, 3)[0]))
        )[1]

    file = tmp_path / "mine.py"
    folder = exported(workspace, file, HOLDING.format(precision=precision), dataset=TINY)
    then = embeddings()
    as_first_release(folder)
    file.write_text(HOLDING.format(precision="auto"))
    np.testing.assert_array_equal(embeddings(), then)
