import json
import re
import shutil
from pathlib import Path

from tests.end_to_end.program import Study
from tests.fitting import SMALL
from tests.slow.nodes import lines


def test_optuna_and_pruning_stop_trials_on_ray_and_resume_from_what_is_stored(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("OBSERVED", str(tmp_path))
    shutil.copy(Path(__file__).with_name("observed.py"), tmp_path)
    study, entry = Study(tmp_path), {"method": "observed.py:Curved", "level": {"uniform": [0, 1]}}
    search = {"algorithm": "optuna", "samples": 12, "batch": 6, "pruning": "asha"}
    study.write(dataset=SMALL, protocol={"folds": 2}, methods=[entry], search=search)
    out, err = study.run()
    finished, pruned = map(int, re.search(r"(\d+) run, 0 cached, (\d+) pruned", err).groups())
    assert (finished + pruned, len(study.results())) == (24, finished)
    assert pruned >= 8
    assert re.search(r"Curved .* 2/2", out)
    epochs = lines(tmp_path / "epochs")
    assert sum(line.endswith(" 9") for line in epochs) == finished

    (record,) = study.workspace.glob("sweeps/*.json")
    assert len(json.loads(record.read_text())["entries"][0]["pruned"]) == pruned
    assert {run.info.status for run in study.runs()} == {"FINISHED"}
    assert f"0 run, {finished} cached" in study.run()[1]
    assert lines(tmp_path / "epochs") == epochs
