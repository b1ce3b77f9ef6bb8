import shutil
from pathlib import Path

import pytest
from joblib import cpu_count

from tests.end_to_end.program import Study
from tests.fitting import SMALL
from tests.slow.nodes import lines


@pytest.mark.skipif(cpu_count() < 2, reason="two workers need two CPUs")
def test_short_trials_reach_a_second_worker_which_maps_the_same_pixels(tmp_path, monkeypatch):
    monkeypatch.setenv("OBSERVED", str(tmp_path))
    shutil.copy(Path(__file__).with_name("observed.py"), tmp_path)
    study, entry = Study(tmp_path), {"method": "observed.py:Short"}
    study.write(dataset=SMALL, methods=[entry | {"number": {"grid": list(range(80))}}])
    study.run()
    workers, places = zip(
        *(line.split(" ", 1) for line in lines(tmp_path / "workers")), strict=True
    )
    assert 2 <= len(set(workers)) <= cpu_count()
    (pixels,) = study.workspace.glob("cache/images/*.pixels")
    assert set(places) == {f"r--s {pixels}"}
