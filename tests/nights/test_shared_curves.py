from tests.fitting import fill_plan
from tests.nights.test_learning_curves import grid, plan_at


def test_a_point_that_leaves_the_grid_leaves_a_server_s_leaderboard(lab, template):
    workspace, server = lab.new_workspace("own"), lab.new_server()
    for shots in (1, 3):
        fill_plan(workspace, plan_at(workspace, template / "scans", shots))
    workspace.forget("small")
    options = "--workspace=own", f"--tracking-uri={server}"
    for shots in ((1, 3), (3,)):
        lab.write("curve.yaml", **grid(*shots))
        lab.call("run", "curve.yaml", *options)
        assert len(lab.ranked(*options)) == len(shots)
    lab.gate(*options)
