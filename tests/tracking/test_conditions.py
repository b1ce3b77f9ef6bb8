from statistics import fmean

import pytest

from tests.reports.made_up import MadeUp
from tests.tracking.mirrors import answers, client_of, runs, update
from writerid_bench.imaging.captures import STANDARD_CAPTURES
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.tracking.download import download_workspace
from writerid_bench.workspace.workspace import Workspace


def test_conditions_add_runs_and_then_their_mean_to_the_runs_as_scanned(workspace, tmp_path):
    update(MadeUp(workspace).sweep("s", {"a": 0.9}), workspace)
    ids = {name: run.info.run_id for name, run in runs(workspace).items()}
    update(MadeUp(workspace).sweep("s", {"a": 0.9}, [NO_WARP, *STANDARD_CONDITIONS[1:]]), workspace)
    assert "test/top1/standard" not in runs(workspace)["a"].data.metrics

    update(MadeUp(workspace).sweep("s", {"a": 0.9}, [NO_WARP, *STANDARD_CONDITIONS]), workspace)
    found = runs(workspace)
    assert {name: found[name].info.run_id for name in ids} == ids
    for name in ("a", "a test=0.9"):
        scanned = found[name].data
        under = {each: found[f"{name}, condition {each}"].data for each in STANDARD_CAPTURES}
        mean = fmean(each.metrics["test/top1"] for each in under.values())
        assert scanned.metrics["test/top1/standard"] == pytest.approx(mean)
        assert [it.tags["writerid.condition"] for it in (scanned, *under.values())] == [
            "none",
            *under,
        ]
        assert under["jpeg"].params["test_condition.jpeg"] == "50"
        assert "test/top1/standard" not in under["jpeg"].metrics

    download_workspace(client_of(workspace).tracking_uri, copy := Workspace(tmp_path / "copy"))
    assert answers(copy) == answers(workspace)
