import pytest

from tests.execution.methods import entry
from tests.fitting import TINY_ENCODER, plan_of
from writerid_bench.errors import InputError
from writerid_bench.execution import resources
from writerid_bench.execution.resources import (
    Machine,
    TrialResources,
    advice_on_batches,
    autoscaled_machines,
    refuse_unmet,
    resources_by_entry,
)
from writerid_bench.methods.base import Appetite
from writerid_bench.methods.style_svm.method import StyleSvm

BOTH = [{"method": "style_svm"}, {"method": "diffusion_encoder", **TINY_ENCODER}]
HEAD = Machine(0, 0, 4)


@pytest.mark.parametrize(
    ("machines", "folds", "asked", "encoder"),
    [
        ([Machine(2, 0, 24)], None, {}, TrialResources(1)),
        ([Machine(2, 0, 24)], [0], {}, TrialResources(2)),
        ([Machine(8, 0, 6)], None, {}, TrialResources(4)),
        ([Machine(16, 2, 64)], None, {}, TrialResources(4, 1)),
        ([Machine(12, 2, 64)], None, {"gpus_per_trial": 0.5}, TrialResources(2, 0.5)),
        ([Machine(6, 2, 64)], None, {"gpus_per_trial": 0}, TrialResources(2)),
        ([HEAD, Machine(2, 0, 8), Machine(8, 2, 64)], None, {}, TrialResources(2, 1)),
        (
            [HEAD, *[Machine(8, 2, 64)] * 2],
            None,
            {"gpus_per_trial": 4},
            TrialResources(2, 1, workers=4),
        ),
    ],
)
def test_shares_follow_the_method_and_the_machines(workspace, machines, folds, asked, encoder):
    plan = plan_of(workspace, folds, methods=BOTH, resources=asked)
    assert resources_by_entry(plan, machines) == {
        "style_svm": TrialResources(1),
        "diffusion_encoder": encoder,
    }


@pytest.mark.parametrize(("memory", "at_once"), [(64, 16), (16, 5), (7, 2), (2, 1)])
def test_no_more_trials_run_at_once_than_memory_holds(workspace, memory, at_once, monkeypatch):
    monkeypatch.setattr(StyleSvm, "appetite", Appetite(memory_gb=3))
    machines = [Machine(16, 0, memory)]
    wanted = resources_by_entry(plan_of(workspace), machines)["style_svm"]
    assert wanted.max_concurrent(machines) == at_once


def test_larger_data_gets_more_memory_and_the_cpus_that_would_idle(workspace, monkeypatch):
    plan = plan_of(workspace)
    monkeypatch.setattr(resources, "USUAL_SAMPLES", len(plan.benchmark.dataset.samples) / 4)
    machines = [Machine(2, 0, 64), Machine(6, 0, 64), Machine(64, 0, 64), Machine(2, 0, 3)]
    assert [resources_by_entry(plan, [each])["style_svm"].cpus for each in machines] == [1, 2, 4, 2]


@pytest.mark.parametrize(
    ("params", "at_once"),
    [({"normalise": False}, 16), ({"copies": {"grid": [1, 3]}}, 4), ({}, 3)],
    ids=["no copies", "the most in a grid", "the default of 4"],
)
def test_copies_count_towards_a_trial_s_memory(workspace, monkeypatch, params, at_once):
    plan = plan_of(workspace, methods=[{"method": "texture", **params}])
    monkeypatch.setattr(resources, "USUAL_SAMPLES", len(plan.benchmark.dataset.samples))
    machines = [Machine(16, 0, 17)]
    assert resources_by_entry(plan, machines)["texture"].max_concurrent(machines) == at_once


@pytest.mark.parametrize("share", [TrialResources(3), TrialResources(1, 1, workers=3)])
def test_a_share_that_no_node_or_nodes_can_give_is_refused(share):
    with pytest.raises(InputError, match=r"Ray has 2 x \(2 CPUs and 1 GPUs\)"):
        refuse_unmet({"method": share}, [HEAD, *[Machine(2, 1, 8)] * 2])


def test_a_fraction_does_not_span_two_gpus():
    fractions = [TrialResources(1, part) for part in (0.6, 0.4, 0.1)]
    assert [each.max_concurrent([Machine(64, 2, 8)]) for each in fractions] == [2, 4, 20]


def test_methods_of_one_name_keep_their_own_shares(workspace, tmp_path):
    (tmp_path / "copy.py").write_text(
        "from writerid_bench.methods.base import Appetite\n"
        "from writerid_bench.methods.style_svm.method import StyleSvm\n"
        "class Copy(StyleSvm):\n    name = 'style_svm'\n    appetite = Appetite(gpu=True)\n"
    )
    methods = [{"method": f"{tmp_path}/copy.py:Copy", "name": "mine"}, {"method": "style_svm"}]
    wanted = resources_by_entry(plan_of(workspace, methods=methods), [Machine(4, 1, 64)])
    assert wanted == {"mine": TrialResources(1, 1), "style_svm": TrialResources(1)}


@pytest.mark.parametrize(
    ("needed", "configurations", "machine", "asked", "sharing"),
    [
        pytest.param(0.01, 40, Machine(32, 2, 64), {}, 4, id="at most four"),
        pytest.param(0.3, 40, Machine(32, 2, 64), {}, 2, id="GPU memory"),
        pytest.param(0.6, 40, Machine(32, 2, 64), {}, 1, id="large"),
        pytest.param(0.01, 4, Machine(32, 2, 64), {}, 1, id="few trials"),
        pytest.param(0.01, 40, Machine(5, 2, 64), {}, 2, id="few CPUs"),
        pytest.param(0.01, 40, Machine(32, 2, 2), {}, 2, id="little memory"),
        pytest.param(0.01, 40, Machine(32, 2, 64), {"cpus_per_trial": 8}, 2, id="CPUs asked"),
        pytest.param(0.01, 40, Machine(32, 2, 64), {"gpus_per_trial": 1}, 1, id="GPU asked"),
    ],
)
def test_trials_share_gpus_only_as_far_as_all_gpus_stay_in_use(
    workspace, needed, configurations, machine, asked, sharing
):
    grid = {"grid": list(range(configurations))}
    methods = [entry("OneGpu", number=grid), entry("OneGpu", name="unmeasured", number=99)]
    plan = plan_of(workspace, [0], methods=methods, resources=asked)
    wanted = resources_by_entry(plan, [HEAD, machine], {"OneGpu": needed})
    assert (wanted["OneGpu"].gpus, wanted["unmeasured"].gpus) == (1 / sharing, 1)
    assert wanted["OneGpu"].max_concurrent([machine]) == sharing * machine.gpus


@pytest.mark.parametrize(("gpus", "batch", "advised"), [(2, 32, 1), (2, 128, 0), (1, 32, 0)])
def test_a_small_batch_on_several_gpus_is_advised_against(workspace, gpus, batch, advised):
    methods = [entry("SeveralGpus", batch_size=batch)]
    plan = plan_of(workspace, methods=methods, resources={"gpus_per_trial": gpus})
    advice = list(advice_on_batches(plan.sweep, resources_by_entry(plan, [Machine(8, 2, 64)])))
    assert ["raise batch_size to 128" in each for each in advice] == [True] * advised


@pytest.mark.parametrize("text", ["4", "four", '[{"count": 1, "cpu": 8, "memory_gb": 1}]'])
def test_a_wrong_list_of_autoscaled_nodes_is_refused_with_an_example(text, monkeypatch):
    monkeypatch.setenv("WRITERID_AUTOSCALED_NODES", text)
    with pytest.raises(InputError, match=r"WRITERID_AUTOSCALED_NODES is not valid .*Write it as"):
        autoscaled_machines()
