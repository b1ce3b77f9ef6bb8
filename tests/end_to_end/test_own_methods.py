"""Users' methods on real workers."""

import shutil
from pathlib import Path

import pytest

from tests.end_to_end.program import Study
from tests.fitting import SMALL
from tests.methods.test_importer import edit_unnoticed_by_bytecode, write
from writerid_bench.workspace.workspace import Workspace

UNEVEN_CHUNKS = SMALL | {"writers": 5, "words": 35}
DRIVER_ONLY = """\
import sys
from writerid_bench.methods.pen_and_paper import PenAndPaper
if "run" not in sys.argv:
    import absent_library
class DriverOnly(PenAndPaper): pass
"""
FAULTS = {
    "exit": "The method raised SystemExit(0)",
    "stage exit": "The method raised SystemExit(0)",
    "stage death": "The stage's worker died",
    "chunks": "The image stage faulty(fault='chunks') gave 'x' as int64 rows of shape (263,)",
    "clash": "faulty(fault='a') and faulty(fault='bb') both name an output 'x'",
    "curve": "a curve cannot be named 'loss@1'",
    "checkpoint": "the checkpoint of journal.epoch must give numeric arrays",
    "picture": "the picture 'a' is uint8 of shape (0, 0)",
    "unpicklable": "the method cannot be sent to workers",
}
SOUND = {"method": "own_methods.py:Sound"}


@pytest.fixture
def study(tmp_path):
    shutil.copy(Path(__file__).with_name("own_methods.py"), tmp_path)
    write(tmp_path / "helpers/extra.py", "N = 1\n")
    write(tmp_path / "lib/late.py", "N = 1\n")
    return Study(tmp_path)


def infos(study):
    results = Workspace(study.workspace).all_results()
    return [results[row["id"]].info for row in study.results()]


def test_each_fault_fails_only_its_own_trial(study):
    write(study.folder / "driver_only.py", DRIVER_ONLY)
    entries = [
        {"method": "own_methods.py:Faulty", "name": fault, "fault": fault}
        for fault in [*FAULTS, "twice"]
    ]
    methods = [*entries, SOUND, {"method": "driver_only.py:DriverOnly"}]
    study.write(dataset=UNEVEN_CHUNKS, methods=methods, resources={"retries": 1})
    _, err = study.run("--folds", "0", status=1)
    failed = dict(
        line.split(", fold 0, seed 0: FAILED: ") for line in err.splitlines() if "FAILED: " in line
    )
    reasons = FAULTS | {"DriverOnly": "No module named 'absent_library'"}
    for entry, reason in reasons.items():
        assert any(name.endswith(entry) and reason in failed[name] for name in failed), err
    assert "was lost" not in err
    assert "MLflow is behind" not in err
    assert {row["entry"] for row in study.results()} == {"twice", "Sound"}
    assert any("epoch/trial/fold_0" in run.data.metrics for run in study.runs())


def test_workers_run_the_keyed_code_and_a_stored_fit_needs_no_fold_stage(study):
    def run(*alphas):
        warps = [{"alpha": alpha, "sigma": 5} for alpha in alphas]
        study.write(dataset=SMALL, methods=[SOUND], test_warp=warps)
        study.run("--folds", "0")
        return infos(study)

    assert run(10)[0].curves == {"trial": {1: 11}, "stage": {1: 11}}
    edit_unnoticed_by_bytecode(study.folder / "helpers/extra.py")
    edit_unnoticed_by_bytecode(study.folder / "lib/late.py", "1", "3")
    (first,) = run(10)
    assert first.curves == {"trial": {1: 23}, "stage": {1: 23}}
    assert len(first.stage_seconds) == 2

    shutil.rmtree(study.workspace / "cache/stages")
    (scored,) = run(20)
    stages = Workspace(study.workspace).stages
    assert scored.stage_seconds == first.stage_seconds
    assert not [key for key in first.stage_seconds if key in stages]

    for fit in (study.workspace / "models").iterdir():
        fit.write_bytes(b"damaged")
    (refitted,) = run(30)
    assert refitted.curves == first.curves
    assert all(key in stages for key in first.stage_seconds)
