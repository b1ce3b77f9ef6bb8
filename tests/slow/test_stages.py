"""Shared stages that fail or hang."""

import shutil
from pathlib import Path

from tests.end_to_end.program import Study
from tests.fitting import SMALL
from tests.slow.nodes import lines

TWO_TASKS = SMALL | {"words": 32}


def run_beside_a_sound_method(folder, monkeypatch, hangs, **keys):
    shutil.copy(Path(__file__).with_name("observed.py"), folder)
    monkeypatch.setenv("OBSERVED", str(folder))
    study, troubled = Study(folder), {"method": "observed.py:Troubled", "hangs": hangs}
    study.write(dataset=TWO_TASKS, methods=[troubled, {"method": "texture"}], **keys)
    _, err = study.run("--folds", "0", status=1)
    assert [row["entry"] for row in study.results()] == ["texture"]
    return err


def test_a_failed_stage_s_tasks_run_out_since_cancelling_can_abort_ray(tmp_path, monkeypatch):
    assert "no description" in run_beside_a_sound_method(tmp_path, monkeypatch, hangs=False)
    assert len(lines(tmp_path / "stages")) == 2


def test_a_hung_stage_gives_its_workers_back(tmp_path, monkeypatch):
    limit = {"time_limit_seconds": 30}
    err = run_beside_a_sound_method(tmp_path, monkeypatch, hangs=True, resources=limit)
    assert "A stage ran past the time limit of 30 seconds" in err
