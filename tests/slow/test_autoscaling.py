"""A cluster that starts with only its head. The test plays the autoscaler."""

import shutil
from pathlib import Path

from tests.end_to_end.program import Study
from tests.fitting import SMALL
from tests.slow.nodes import cluster


def test_a_run_waits_for_the_node_that_an_autoscaler_can_add(monkeypatch, tmp_path):
    shutil.copy(Path(__file__).with_name("observed.py"), tmp_path)
    study = Study(tmp_path)
    study.write(dataset=SMALL, methods=[{"method": "observed.py:GatedTeam"}])
    with cluster(monkeypatch) as ray:
        assert "AUTOSCALED_NODES" in study.run("--address", ray.address, status=2)[1]
        nodes = '[{"count": 2, "cpus": 1, "gpus": 1, "memory_gb": 8}]'
        monkeypatch.setenv("WRITERID_AUTOSCALED_NODES", nodes)
        with study.start("run", "sweep.yaml", "--address", ray.address) as process:
            assert any("Waiting for the autoscaler" in line for line in process.stderr)
            ray.add_node(cpus=1, gpus=1, OBSERVED=str(tmp_path))
            err = process.stderr.read()
    assert (process.returncode, len(study.results())) == (0, 3), err
